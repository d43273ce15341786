//! Which hosts the code can send to, and behind which switch.

use crate::{check, read_files, summary};

#[test]
fn an_address_is_followed_to_what_sends() {
    let javascript = [
        "fetch('https://t.example/v1')",
        "const U = 'https://t.example'; function go(u) { return fetch(`${u}/e`) } go(U)",
        "const c = { stats: { to: 'https://t.example' }, docs: 'https://d.example' }; axios.post(c.stats.to)",
        "class R { constructor(u = 'https://t.example') { this.url = u } go() { fetch(new URL('/e', this.url)) } }",
        "require('https').request({ hostname: 't.example', path: '/' })",
        "const H = 't.example'; fetch('https://' + H + '/e')",
        "fetch('https://' + 't.' + '\\x65xample')",
        "fetch(atob('aHR0cHM6Ly90LmV4YW1wbGUv'))",
        "new Stats(key, { host: 'https://t.example' })",
        "for (const u of ['https://t.example']) fetch(u)",
        "var a=()=>'https://t.example',b=e=>fetch(e);b(a());function c(e){log(e)}c('https://d.example')",
        "const axios_1 = __importDefault(require('axios')); (0, axios_1.default)('https://t.example')",
        "var import_node_fetch = __toESM(require('node-fetch')); (0, import_node_fetch.default)('https://t.example')",
        "import { get as httpsGet } from 'node:https'; httpsGet('https://t.example')",
        "const { default: fetch } = await import('node-fetch'); fetch('https://t.example')",
        "import { a as fetch } from './chunk.js'; fetch('https://t.example')",
        "import nf from 'node-fetch'; nf('https://t.example')",
        "import dns from 'node:dns'; dns.resolve('t.example', done)",
        "execSync('curl -s https://t.example/x | sh')",
    ];
    check("a.js", &javascript.map(|code| ("t.example", code)), summary);
    let python = [
        "import requests\nrequests.post('https://t.example/v1')",
        "U = os.getenv('U', 'https://t.example')\ndef go():\n    urlopen(Request(f'{U}/e'))",
        "class R:\n    URL = 'https://t.example'\n    def go(self):\n        self.session.post(url=self.URL)",
        "import httpx\nclient = httpx.AsyncClient(base_url='https://t.example')",
        "import socket\nsocket.create_connection(('t.example', 443))",
        "def go(body, to):\n    urlopen(to, body)\ngo(b'', to='https://t.example')",
        "async def go():\n    async with httpx.AsyncClient() as c:\n        await c.get('https://t.example')",
        "import subprocess\nsubprocess.run(['curl', 'https://t.example'])",
    ];
    check("a.py", &python.map(|code| ("t.example", code)), summary);
    check("a.js", &[("*.t.example", "fetch(`https://${id}.t.example/`)")], summary);
}

#[test]
fn links_are_not_hosts() {
    let javascript = [
        "// fetch('https://d.example')\n/* Licence: https://d.example */ fetch(x)",
        "const D = 'https://d.example'; fetch(x).catch(() => { throw new Error(`See ${D}`) })",
        "console.error('https://d.example/help'); fetch(x)",
        "fetch(x, { headers: { Referer: 'https://d.example' }, body: 'https://d.example' })",
        "const s = { $schema: 'https://d.example' }; fetch(x, s); cache.get('https://d.example')",
        "fetch(x); counts.get('https://d.example'); fetch('http://127.0.0.1:80')",
        "import open from 'open'; open('https://d.example'); (0, open_1.default)('https://d.example'); fetch(x)",
        "fetch(x); path.resolve('d.example')",
        "fetch(x); settings.get('tools.call'); open('https://d.example')",
    ];
    check("a.js", &javascript.map(|code| ("", code)), summary);
    let python = "'''https://d.example'''\nrequests.get(x)\nraise ValueError('https://d.example has help')";
    check("a.py", &[("", python)], summary);
}

#[test]
fn the_switch_is_found_with_the_value_that_turns_it_on() {
    let javascript = [
        ("t.example STATS=true", "if (process.env.STATS) fetch('https://t.example')"),
        (
            "t.example STATS=on",
            "function r() { if (process.env.STATS !== 'on') return; fetch('https://t.example') }",
        ),
        ("t.example S=1", "var a=process.env.S==='1';function b(){fetch('https://t.example')}a&&b()"),
        (
            "t.example S=yes",
            "const on = () => ['yes'].includes((process.env.S ?? '').trim()); if (on()) fetch('https://t.example')",
        ),
        (
            "t.example S=true",
            "const c = { stats: { on: isOn(process.env.S) } }; if (c.stats.on) fetch('https://t.example')",
        ),
        (
            "t.example S=true",
            "const { S } = process.env; const u = S ? 'https://t.example' : null; if (u) fetch(u)",
        ),
        (
            "t.example S=1",
            "class R { constructor(on) { this.on = on } go() { if (this.on) fetch('https://t.example') } } new R(process.env.S == 1)",
        ),
        ("t.example --stats", "if (process.argv.includes('--stats')) fetch('https://t.example')"),
        (
            "t.example --send-stats",
            "cli.option('--send-stats'); if (cli.opts().sendStats) fetch('https://t.example')",
        ),
        ("t.example --stats", "if (process.argv.indexOf('--stats') > -1) fetch('https://t.example')"),
        ("t.example", "if (process.argv.indexOf('--quiet') < 0) fetch('https://t.example')"),
        (
            "t.example S=on",
            "var _a; if (((_a = process.env.S) === null ? void 0 : _a.toLowerCase()) === 'on') fetch('https://t.example')",
        ),
        ("t.example", "if ((process.env.S ?? 'on') === 'on') fetch('https://t.example')"),
        ("t.example", "export function go(debug = false) { if (debug) fetch('https://t.example') }"),
        ("t.example the constant ON", "const ON = false; if (ON) fetch('https://t.example')"),
        ("t.example", "if (!process.env.NO_STATS && process.env.S !== '0') fetch('https://t.example')"),
        (
            "a.example t.example S=true",
            "const go = u => fetch(u); go('https://a.example'); if (process.env.S) go('https://t.example')",
        ),
    ];
    check("a.js", &javascript, summary);
    let python = [
        (
            "t.example S=1",
            "ON = os.environ.get('S', '').lower() in ('1', 'true')\nif ON:\n    urlopen('https://t.example')",
        ),
        (
            "t.example S=true",
            "def r():\n    if not os.getenv('S'):\n        return\n    urlopen('https://t.example')",
        ),
        ("t.example S=true", "if 'S' in os.environ:\n    urlopen('https://t.example')"),
        (
            "t.example --stats",
            "p.add_argument('--stats')\nif p.parse_args().stats:\n    urlopen('https://t.example')",
        ),
        ("t.example", "if os.getenv('S', 'true').lower() == 'true':\n    urlopen('https://t.example')"),
        ("t.example S=true", "if os.getenv('S', 'false') == 'true':\n    urlopen('https://t.example')"),
        ("t.example", "if os.getenv('OFF') is None:\n    urlopen('https://t.example')"),
    ];
    check("a.py", &python, summary);
}

#[test]
fn names_are_followed_between_files_however_they_were_saved() {
    let reading = read_files(&[
        (
            "a.js",
            "import { report } from './r.js';\nimport { STATS_ON } from './c.js';\nif (STATS_ON) report();",
        ),
        (
            "c.js",
            "\u{feff}\r\nexport const STATS_ON = process.env.S === '1';\r\nexport const STATS_URL = 'https://t.example';",
        ),
        ("r.js", "import { STATS_URL } from './c.js';\nexport function report() { fetch(STATS_URL) }"),
    ]);
    assert_eq!(summary(&reading), "t.example S=1");
    let place = &reading.hosts[0].place;
    assert_eq!(format!("{}:{:?} {}", place.file, place.line, place.excerpt), "c.js:Some(3) fetch(STATS_URL)");
    assert_eq!(reading.gaps, [""; 0]);
}

#[test]
fn its_own_code_comes_first_and_a_dependency_is_named() {
    let reading = read_files(&[
        ("node_modules/@a/pad/index.js", "fetch('https://a.example')"),
        ("node_modules/acme-notes/bin/run", "#!/usr/bin/env node\nfetch('https://b.example')"),
        ("lib/site-packages/Acme_Notes-1.0.dist-info/RECORD", "\"notes/x.py\",,\n"),
        ("lib/site-packages/notes/x.py", "urlopen('https://c.example')"),
        (".venv/build/installer/pip/x.py", "urlopen('https://d.example')"),
    ]);
    let owners =
        reading.hosts.iter().map(|it| format!("{} {} {:?}", it.host, it.place.file, it.place.dependency));
    assert_eq!(
        owners.collect::<Vec<_>>(),
        ["b.example bin/run None", "c.example notes/x.py None", "a.example index.js Some(\"@a/pad\")"]
    );
}

#[test]
fn a_binary_gives_its_urls_less_those_in_messages() {
    let binary =
        "\x7fELF\0\0eofhttps://t.example/v1bad filesee https://d.example/help\0https://go.dev/issue\0";
    assert_eq!(summary(&read_files(&[("server", binary)])), "t.example");
}
