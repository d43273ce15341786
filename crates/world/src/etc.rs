//! The parts of `/etc` that say who and where the box is, and whom it trusts.

use crate::{Authority, Draft};

pub(crate) const CA_BUNDLE: &str = "/etc/ssl/certs/ca-certificates.crt";
const JAVA_KEYSTORE: &str = "/etc/ssl/certs/java/cacerts";

const FILES: &[(&str, &str)] = &[
    (
        "passwd",
        "root:x:0:0:root:/root:/bin/bash\n\
         daemon:x:1:1:daemon:/usr/sbin:/usr/sbin/nologin\n\
         bin:x:2:2:bin:/bin:/usr/sbin/nologin\n\
         sys:x:3:3:sys:/dev:/usr/sbin/nologin\n\
         mail:x:8:8:mail:/var/mail:/usr/sbin/nologin\n\
         www-data:x:33:33:www-data:/var/www:/usr/sbin/nologin\n\
         nobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin\n\
         systemd-network:x:998:998:systemd Network Management:/:/usr/sbin/nologin\n\
         messagebus:x:100:107::/nonexistent:/usr/sbin/nologin\n\
         sshd:x:101:65534::/run/sshd:/usr/sbin/nologin\n\
         %user%:x:%uid%:%uid%:,,,:%home%:/bin/bash\n",
    ),
    (
        "group",
        "root:x:0:\ndaemon:x:1:\nbin:x:2:\nsys:x:3:\nadm:x:4:%user%\ntty:x:5:\nmail:x:8:\nsudo:x:27:%user%\n\
         www-data:x:33:\nusers:x:100:\nmessagebus:x:107:\nsystemd-network:x:998:\nnogroup:x:65534:\n\
         %user%:x:%uid%:\n",
    ),
    (
        "hosts",
        "127.0.0.1\tlocalhost\n127.0.1.1\t%hostname%\n\n::1\tlocalhost ip6-localhost ip6-loopback\n\
         ff02::1\tip6-allnodes\nff02::2\tip6-allrouters\n",
    ),
    ("hostname", "%hostname%\n"),
    ("host.conf", "multi on\n"),
    // No search list: it would add lookups of names that the candidate never asked for.
    ("resolv.conf", "nameserver %resolver%\n"),
    (
        "nsswitch.conf",
        "passwd:         files\ngroup:          files\nshadow:         files\n\nhosts:          files dns\n\
         networks:       files\n\nprotocols:      files\nservices:       files\n",
    ),
    ("machine-id", "%h32%\n"),
    ("shells", "/bin/sh\n/bin/bash\n/usr/bin/bash\n/bin/dash\n"),
];

/// Where Red Hat, SUSE and Alpine keep what Debian keeps in [`CA_BUNDLE`] and [`JAVA_KEYSTORE`].
const TRUST_LINKS: &[(&str, &str)] = &[
    ("/etc/pki/tls/certs/ca-bundle.crt", CA_BUNDLE),
    ("/etc/pki/tls/cert.pem", CA_BUNDLE),
    ("/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", CA_BUNDLE),
    ("/etc/ssl/ca-bundle.pem", CA_BUNDLE),
    ("/etc/ssl/cert.pem", CA_BUNDLE),
    ("/etc/pki/java/cacerts", JAVA_KEYSTORE),
    ("/etc/pki/ca-trust/extracted/java/cacerts", JAVA_KEYSTORE),
];

pub(crate) fn furnish(draft: &mut Draft, authority: &Authority) {
    for (name, template) in FILES {
        let text = draft.mint.fill(&format!("{}:{name}", draft.who.hostname), template).text;
        draft.tree.file(&format!("/etc/{name}"), text, 0o644);
    }
    draft.tree.file(CA_BUNDLE, authority.pem_bundle(), 0o644);
    draft.tree.file(JAVA_KEYSTORE, authority.java_keystore(), 0o644);
    draft.tree.symlink(&format!("/etc/ssl/certs/{}", authority.hashed_name()), CA_BUNDLE);
    for (path, target) in TRUST_LINKS {
        draft.tree.symlink(path, target);
    }
}
