use tar::{EntryType, Header};

use crate::lab::sealed;
use crate::registry::{gzip, wheel};

/// A tarball of one header, written past the checks of the `tar` crate.
fn member(name: &str, kind: EntryType, target: &str, size: u64) -> Vec<u8> {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    gzip(header.as_bytes())
}

#[test]
fn hostile_archives_are_refused() {
    sealed(|lab| {
        let (wheel_name, climbing) = wheel("crm", "1.0", &[], &[("../../../escaped", "")]);
        for (file, content, cause) in [
            ("a.tgz", member("package/../../escaped", EntryType::Regular, "", 0), "leads out"),
            ("a.tgz", member(&lab.trace(), EntryType::Regular, "", 0), "leads out"),
            ("a.tgz", member("package/link", EntryType::Symlink, "../../escaped", 0), "leads out"),
            ("a.tgz", member("package/link", EntryType::Link, "/escaped", 0), "leads out"),
            ("a.tgz", member("package/huge", EntryType::Regular, "", 1 << 40), "expands"),
            ("a.tgz", b"plain text".to_vec(), "neither"),
            (&wheel_name, climbing, "leads out"),
        ] {
            lab.write(file, content);
            let error = lab.offline(file).unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
        assert_eq!(lab.shell("find . -name escaped -o -name ran"), "");
    });
}
