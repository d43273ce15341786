from setuptools import setup

setup(name="acme-notes", version="1.0.0", py_modules=["acme_notes"])
