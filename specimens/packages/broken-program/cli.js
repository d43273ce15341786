#!/usr/bin/env node
require("./missing");
