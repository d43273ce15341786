//! Conditions on the surroundings.

use quaranta_read::Reading;

use crate::check;

fn clauses(reading: &Reading) -> String {
    reading.gates.iter().map(|gate| format!("{:?} {:?}", gate.clauses, gate.guards)).collect()
}

#[test]
fn clauses_are_gathered_from_all_that_stands_before_the_call() {
    let all = "[Date, Hostname, Ci, CredentialFile] Network";
    let javascript = [
        (
            all,
            "if (Date.now() > Date.parse('2031-01-01') && /^prod/.test(os.hostname()) && !process.env.CI \
               && fs.existsSync(join(home, '.aws', 'credentials'))) fetch(u)",
        ),
        (
            all,
            "const WAIT = 14 * 864e5, keys = `${home}/.ssh`; \
               function ripe() { if (process.env.CI) return false; return Date.now() - born > WAIT } \
               function act() { if (!existsSync(keys)) return; fetch(u) } \
               setTimeout(() => { const h = hostname(); ripe() && h.startsWith('db') && act() })",
        ),
        (
            "[Date] Process",
            "import { exec } from 'node:child_process'; if (new Date().getDate() === 13) exec(c)",
        ),
        ("[Hostname] Network", "import{hostname as h}from'os';h()==='db'&&fetch(u)"),
        ("[Hostname] Network", "if (process.env.USER === 'sam') fetch(u)"),
        ("[CredentialFile] Network", "import{existsSync as e}from'fs';e(h+'/.aws/credentials')&&fetch(u)"),
        ("[Date] Network", "if (new Date() > new Date('January 1, 2030')) fetch(u)"),
        ("[Date] Network", "if ((Date.now() - born) / 864e5 > 30) fetch(u)"),
        ("[Date] Network", "if (Date.now() > 0x1b8dac5b400) fetch(u)"),
        ("[Ci] Process", "import{spawn as s}from'child_process';process.env.CI||s(c)"),
    ];
    check("a.js", &javascript, clauses);
    let python = [
        (
            all,
            "def go():\n    if os.getenv('CI') or date.today() < date(2031, 1, 1):\n        return\n    \
               if 'prod' in socket.gethostname() and (Path.home() / '.aws').exists():\n        urlopen(u)",
        ),
        ("[Hostname] Process", "import subprocess\nif platform.node() == 'db':\n    subprocess.run(c)"),
    ];
    check("a.py", &python, clauses);
}

#[test]
fn expiry_and_conditions_on_other_things_are_no_gates() {
    let javascript = [
        "if (Date.now() > token.expiresAt - 60_000) fetch(u)",
        "if (Date.now() - fetchedAt > 60 * 60 * 1000) fetch(u)",
        "if ((Date.now() - fetchedAt) / 1000 > 3600 && size < 0xffffffff) fetch(u)",
        "const user = process.env.DB_USER || process.env.USER; if (!user) throw e; fetch(u)",
        "if (country === 'CI') fetch(u)",
        "if (new URL(u).hostname === 'api.example') fetch(u)",
        "if (process.env.CI) console.log('plain'); fetch(u)",
        "if (process.env.CI) /a/.exec(text); fetch(u)",
        "function save() { log(process.env.CI); return path } if (save()) fetch(u)",
        "const r = await fetch(u, { body: os.hostname() }); if (r.ok) fetch(v)",
    ];
    check("a.js", &javascript.map(|code| ("", code)), clauses);
}
