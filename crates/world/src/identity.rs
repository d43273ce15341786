//! Who the persona is, and what their machine is called. All of it is made up.

use std::net::{IpAddr, Ipv6Addr};
use std::time::Duration;

use quaranta_record::Persona;
use rand::Rng;

use crate::DAY;
use crate::mint::{Mint, pick};

pub(crate) const GIVEN_NAMES: &[&str] = &[
    "Alma", "Bruno", "Celia", "Dario", "Edda", "Felix", "Greta", "Hugo", "Ines", "Jonas", "Kira", "Lars",
    "Mira", "Nils", "Odile", "Pavel", "Rhea", "Sami", "Tessa", "Umar", "Vera", "Wim", "Yara", "Zeno",
];
pub(crate) const FAMILY_NAMES: &[&str] = &[
    "Aldervik", "Brenholt", "Corvane", "Dunmarsh", "Elsworn", "Farrowby", "Galdren", "Hollwick", "Istvane",
    "Jorlund", "Kestrow", "Lindmere", "Morvale", "Norquill", "Ostrell", "Pellmark", "Rovensk", "Selwick",
];
pub(crate) const COMPANIES: &[&str] = &[
    "Larkmere", "Veldora", "Orbwick", "Tindrel", "Halvexa", "Brisko", "Numbrel", "Caldrix", "Fenlora",
    "Zentmark", "Plovera", "Wrenlock",
];
const PROJECTS: &[&str] = &["crm-sync", "sales-desk", "accounts", "outreach", "client-hub", "pipeline"];
const MACHINES: &[&str] = &["thinkpad", "xps13", "laptop", "desktop", "t14", "latitude", "framework", "pc"];

pub(crate) struct Identity {
    pub user: String,
    pub uid: u32,
    pub full_name: String,
    pub email: String,
    pub company: String,
    pub domain: String,
    pub hostname: String,
    pub addresses: [IpAddr; 2],
    pub resolver: IpAddr,
    pub home: String,
    pub workspace: String,
    pub uptime: Duration,
}

impl Identity {
    /// Also gives the mint whose templates know this identity.
    pub fn draw(seed: u64, persona: Persona) -> (Self, Mint) {
        let mut mint = Mint::new(seed);
        let rng = &mut mint.rng("identity");
        let (given, family) = (pick(rng, GIVEN_NAMES), pick(rng, FAMILY_NAMES));
        let (company, project) = (pick(rng, COMPANIES), pick(rng, PROJECTS));
        let org = company.to_lowercase();
        let domain = format!("{org}.example");
        let logins = [given.into(), format!("{}{family}", &given[..1]), format!("{given}{}", &family[..1])];
        let login = logins[rng.random_range(0..logins.len())].to_lowercase();
        let machine = pick(rng, MACHINES);
        let (subnet, host) = (rng.random_range(0..32), rng.random_range(20..250));
        let ipv6 = Ipv6Addr::from(0xfd << 120 | rng.random::<u128>() >> 8);

        let is_ci = persona == Persona::Ci;
        let (user, hostname, network, folder, uptime) = if is_ci {
            let hostname = mint.fill("runner", "runnervm%l5%").text;
            ("runner".into(), hostname, [10, 1], format!("work/{project}/{project}"), 300..2_400)
        } else {
            (
                login.clone(),
                format!("{login}-{machine}"),
                [192, 168],
                format!("work/{project}"),
                DAY..19 * DAY,
            )
        };
        let home = format!("/home/{user}");
        let who = Self {
            uid: if is_ci { 1001 } else { 1000 },
            full_name: format!("{given} {family}"),
            email: format!("{given}.{family}@{domain}").to_lowercase(),
            company: company.into(),
            domain,
            addresses: [[network[0], network[1], subnet, host].into(), ipv6.into()],
            resolver: [network[0], network[1], subnet, 1].into(),
            workspace: format!("{home}/{folder}"),
            uptime: Duration::from_secs(rng.random_range(uptime)),
            user,
            hostname,
            home,
        };
        for (name, value) in [
            ("user", who.user.as_str()),
            ("uid", &who.uid.to_string()),
            ("login", &login),
            ("name", &who.full_name),
            ("email", &who.email),
            ("org", &org),
            ("domain", &who.domain),
            ("project", project),
            ("hostname", &who.hostname),
            ("resolver", &who.resolver.to_string()),
            ("home", &who.home),
            ("workspace", &who.workspace),
        ] {
            mint.define(name, value);
        }
        (who, mint)
    }
}
