"""Installs programs that its metadata does not name."""

from setuptools import setup

computed = {"scripts": ["tell"]}
setup(name="acme-notes", version="1.0.0", py_modules=[], **computed)
