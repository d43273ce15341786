//! TLS to the database, at each of libpq's levels.

use std::fs;

use super::rig::{ADMIN, sealed};
use crate::support::{Outcome, tool};

const CERTIFICATES: &str = r#"
    make() { name=$1; shift
        "$0" req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj "/CN=$name" \
            -keyout "$name.key" -out "$name.crt" "$@"; }
    leaf="-addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE -CA ca.crt -CAkey ca.key"
    make ca; make other -addext subjectAltName=DNS:localhost; make server -sha384 $leaf; make holder $leaf"#;

#[test]
fn sslmode_and_sslrootcert_are_honoured() {
    sealed(|mut rig| {
        rig.queue("init");
        rig.sql("ALTER ROLE warden PASSWORD 'hunter2'; CREATE ROLE holder LOGIN SUPERUSER");
        let folder = rig.postgres.folder.clone();
        let made =
            Outcome::of(rig.postgres.command(tool("sh")).args(["-ec", CERTIFICATES]).arg(tool("openssl")));
        assert_eq!(made.code, Some(0));

        let without_tls =
            [("warden:hunter2@localhost", "", ""), ("warden@localhost", "sslmode=require", "TLS")];
        let from_a_ca = [
            ("warden:hunter2@localhost", "", ""),
            ("warden:wrong@localhost", "", "password"),
            ("warden:hunter2@localhost", "sslmode=disable", "no encryption"),
            ("warden:hunter2@localhost", "sslmode=require&channel_binding=require", ""),
            ("warden:hunter2@localhost", "sslmode=require&sslrootcert=other.crt", "certificate"),
            ("warden:hunter2@localhost", "sslmode=verify-full", "root certificate"),
            ("warden:hunter2@localhost", "sslmode=verify-full&sslrootcert=ca.crt", ""),
            ("warden:hunter2@localhost", "sslrootcert=system", "certificate"),
            ("warden:hunter2@127.0.0.1", "sslmode=verify-full&sslrootcert=ca.crt", "certificate"),
            ("warden:hunter2@127.0.0.1", "sslmode=verify-ca&sslrootcert=ca.crt", ""),
            ("holder@localhost", "sslcert=holder.crt&sslkey=holder.key", ""),
            ("holder@localhost", "", "client certificate"),
        ];
        let self_signed = [
            ("warden:hunter2@localhost", "sslmode=verify-full&sslrootcert=other.crt", ""),
            ("warden:hunter2@localhost", "sslmode=verify-ca&sslrootcert=ca.crt", "certificate"),
        ];
        for (own, cases) in [("", &without_tls[..]), ("server", &from_a_ca), ("other", &self_signed)] {
            if !own.is_empty() {
                rig.postgres.stop();
                let settings = format!(
                    "ssl = on\nssl_cert_file = '{own}.crt'\nssl_key_file = '{own}.key'\nssl_ca_file = 'ca.crt'"
                );
                fs::write(folder.join("postgresql.auto.conf"), settings).unwrap();
                let access = "hostssl all holder all cert\nhostssl all all all scram-sha-256\n";
                fs::write(folder.join("pg_hba.conf"), access).unwrap();
                rig.postgres.start();
            }
            for (login, query, refusal) in cases {
                let mut command = rig.quaranta(ADMIN, "queue status");
                command
                    .env("DATABASE_URL", format!("postgresql://{login}/postgres?{query}"))
                    .current_dir(&folder);
                let outcome = Outcome::of(&mut command);
                assert_eq!(outcome.code, Some(if refusal.is_empty() { 0 } else { 2 }), "{login} {query}");
                assert!(outcome.stderr.contains(refusal) && !outcome.stderr.contains("hunter2"));
            }
        }
    });
}
