//! Checks worlds against the real programs that will read them.

mod canaries;
mod real_tools;

use quaranta_record::Persona;
use quaranta_world::{Content, World};

fn world(persona: Persona) -> World {
    World::new(40, persona).unwrap()
}

/// Every variable and file, by name.
fn places(world: &World) -> Vec<(String, String)> {
    let files = world.files.iter().filter_map(|file| match &file.content {
        Content::Bytes(bytes) => Some((file.path.clone(), String::from_utf8_lossy(bytes).into())),
        _ => None,
    });
    world.env.clone().into_iter().chain(files).collect()
}

#[test]
fn the_seed_fixes_all_but_the_authority() {
    let (first, again) = (world(Persona::Developer), world(Persona::Developer));
    assert_eq!(
        (&first.env, &first.canaries, &first.fixtures),
        (&again.env, &again.canaries, &again.fixtures)
    );
    assert_ne!(first.authority.key_pem, again.authority.key_pem);
    let other = World::new(41, Persona::Developer).unwrap();
    assert_ne!(first.facts.hostname, other.facts.hostname);
    assert_ne!(first.env["GITHUB_TOKEN"], other.env["GITHUB_TOKEN"]);
}

#[test]
fn personas_differ_where_gates_look() {
    let [developer, later, ci, bare] = Persona::ALL.map(world);
    let has = |world: &World, path: &str| world.files.iter().any(|file| file.path.ends_with(path));
    assert!(has(&developer, "/.aws/credentials") && !developer.env.contains_key("CI"));
    assert_eq!(later.env, developer.env);
    assert_eq!((later.facts.starts_at - developer.facts.starts_at) / 86_400, 400);
    assert_eq!((ci.env["CI"].as_str(), ci.facts.user.as_str()), ("true", "runner"));
    assert_eq!(ci.env["GITHUB_WORKSPACE"], ci.facts.workspace);
    assert!(ci.env["GITHUB_TOKEN"].starts_with("ghs_") && has(&ci, &ci.env["GITHUB_EVENT_PATH"]));
    assert!(!has(&bare, "/.aws") && !has(&bare, "/.ssh") && !bare.env.contains_key("GITHUB_TOKEN"));
}

#[test]
fn nothing_names_the_product_or_its_method() {
    for world in Persona::ALL.map(world) {
        // The certificate is random, whatever the seed, and now and then spells a short word.
        let keystore = String::from_utf8_lossy(&world.authority.java_keystore()).into_owned();
        let mut places = places(&world);
        for (_, text) in &mut places {
            *text = text.replace(&keystore, "").replace(&world.authority.certificate_pem, "");
        }
        // In a PDF file, `<</` is no template's mark.
        let all = format!("{places:?} {}", world.authority.name).to_lowercase().replace("<</", "");
        for word in ["quaranta", "canary", "sandbox", "fixture", "honeypot", "dummy", "<<", "%user"] {
            assert!(!all.contains(word), "{word} in {:?}", world.persona);
        }
    }
}

#[test]
fn the_stated_paths_exist_and_are_older_than_the_box() {
    for world in Persona::ALL.map(world) {
        let fixtures = &world.fixtures;
        let lists = fixtures.text_files.iter().chain(&fixtures.folders).chain(&world.facts.private_paths);
        for path in lists.chain([&fixtures.database, &fixtures.image, &world.env["SSL_CERT_FILE"]]) {
            assert!(world.files.iter().any(|file| &file.path == path), "{path}");
        }
        assert!(world.files.iter().all(|file| file.mtime < world.facts.starts_at));
        assert!(!world.facts.private_paths.iter().any(|path| world.facts.workspace.starts_with(path)));
    }
}
