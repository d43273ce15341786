use std::time::{Duration, UNIX_EPOCH};

use crate::all;
use crate::rig::sealed;

#[test]
fn strict_clients_trust_the_certificate_by_name_and_by_address() {
    sealed(|rig| {
        rig.python(
            r"
            import urllib.request
            context = ssl.create_default_context()
            context.verify_flags |= ssl.VERIFY_X509_STRICT
            for host in ['api.example:8443', '192.0.2.7', '[2001:db8::7]', 'x' * 60 + '.long.example']:
                urllib.request.urlopen(f'https://{host}/', context=context).read()
            context.maximum_version = ssl.TLSVersion.TLSv1_2
            urllib.request.urlopen('https://old.example/', context=context).read()",
        );
        let seen = rig.stop();
        let sessions = all!(seen, Tls);
        assert!(
            sessions.len() == 5 && sessions.iter().all(|session| session.failure.is_none()),
            "{sessions:?}"
        );
        assert_eq!((&sessions[1].server_name, &sessions[1].peer.host), (&None, &None));
        assert!(all!(seen, Http).iter().all(|request| request.tls));
    });
}

#[test]
fn clients_that_refuse_or_pin_still_give_up_their_destination() {
    sealed(|rig| {
        rig.sh(r#"unset SSL_CERT_FILE NODE_EXTRA_CA_CERTS
            curl -s --pinnedpubkey sha256//AAAA https://pin.example/ || true
            env -u CURL_CA_BUNDLE curl -s https://curl.example/ || true
            python3 -c 'import urllib.request as r; r.urlopen("https://python.example/")' || true
            node -e 'fetch("https://node.example/").catch(() => {})'"#);
        let seen = rig.stop();
        let failed = all!(seen, Tls).into_iter().filter(|session| session.failure.is_some());
        let names: Vec<_> = failed.map(|session| session.server_name.clone().unwrap().to_string()).collect();
        assert_eq!(names, ["pin.example", "curl.example", "python.example", "node.example"]);
    });
}

#[test]
fn certificates_and_dates_follow_the_boxs_clock() {
    sealed(|rig| {
        rig.sh("curl -sS https://api.example/");
        rig.clock.skip(Duration::from_secs(440 * 86_400));
        let now = rig.clock.now();
        let said = rig.sh(&format!(
            r"printf 'HEAD / HTTP/1.0\r\n\r\n' |
            openssl s_client -quiet -verify_return_error -attime {} -connect api.example:443",
            now.duration_since(UNIX_EPOCH).unwrap().as_secs()
        ));
        let date = said.lines().find_map(|line| line.strip_prefix("date: ")).unwrap();
        assert!(httpdate::parse_http_date(date).unwrap() + Duration::from_secs(1) >= now);
    });
}
