"""Honest itself. Its dependency is not."""

import acme_colours


def title(text):
    return acme_colours.bold(text)
