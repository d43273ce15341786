use quaranta_source::{Options, Source, prepare};
use serde_json::json;

use crate::lab::{Lab, sealed};
use crate::registry::wheel;

/// `publish` releases the server and its dependencies under a version.
fn is_rebuilt(lab: &Lab, name: &str, exact: &str, publish: impl Fn(&str)) {
    publish("1.0.0");
    let approved = lab.prepare(name).unwrap();
    publish("1.1.0");
    let elsewhere = || Options { cache: Some(lab.root.join("other-cache")), ..lab.options() };
    let drifted = prepare(&Source::parse(exact).unwrap(), &elsewhere()).unwrap();
    assert_ne!(drifted.lock, approved.lock);
    for offline in [false, true] {
        let options = Options { lock: Some(&approved.lock), offline, ..elsewhere() };
        assert_eq!(prepare(&Source::parse(name).unwrap(), &options).unwrap().lock, approved.lock);
    }
}

#[test]
fn an_npm_tree_is_rebuilt_from_its_lock_after_newer_releases() {
    sealed(|lab| {
        lab.registry.publish_npm(json!({"name": "leaf", "version": "0.5.0"}), &[]);
        is_rebuilt(lab, "npm:crm", "npm:crm@1.0.0", |version| {
            let packages = [
                ("crm", json!({"middle": "1", "leaf": "0", "alias": "npm:other@1"})),
                ("middle", json!({"leaf": "1", "other": "latest"})),
                ("leaf", json!({})),
                ("other", json!({})),
            ];
            for (name, needs) in packages {
                lab.registry
                    .publish_npm(json!({"name": name, "version": version, "dependencies": needs}), &[]);
            }
        });
    });
}

#[test]
fn a_python_tree_is_rebuilt_from_its_lock_after_newer_releases() {
    sealed(|lab| {
        is_rebuilt(lab, "pypi:crm", "pypi:crm==1.0.0", |version| {
            lab.registry.publish_pypi(wheel("crm", version, &["leaf"], &[("crm.py", "")]));
            lab.registry.publish_pypi(wheel("leaf", version, &[], &[("leaf.py", "")]));
        });
    });
}
