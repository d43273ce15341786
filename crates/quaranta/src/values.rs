//! The values that flags take.

use std::fs::File;
use std::io::{self, Read};
use std::time::Duration;

use quaranta_analysis::AcceptList;
use quaranta_record::{NetworkMode, Persona, Runtime};
use quaranta_run::Variable;

const LONGEST: Duration = Duration::from_secs(3660 * 86_400);

/// A bare number is seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    let parsed = text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text));
    match parsed {
        Ok(duration) if duration <= LONGEST => Ok(duration),
        Ok(_) => Err("the longest is ten years".into()),
        Err(_) => Err("expected a duration such as 90s, 27m, 12h or 40d".into()),
    }
}

/// Reports and registries put the algorithm's name in front.
pub fn digest(text: &str) -> Result<String, String> {
    Ok(text.strip_prefix("sha256:").or(text.strip_prefix("sha256-")).unwrap_or(text).into())
}

pub fn timeout(text: &str) -> Result<Duration, String> {
    Some(duration(text)?).filter(|time| !time.is_zero()).ok_or("it must be above zero".into())
}

/// Units are powers of 1,024.
pub fn size(text: &str) -> Result<u64, String> {
    let lower = text.to_ascii_lowercase();
    let short = lower.trim_end_matches('b').trim_end_matches('i');
    let unit = ["k", "m", "g", "t"]
        .into_iter()
        .zip(1..)
        .find_map(|(unit, power)| Some((short.strip_suffix(unit)?, power)));
    let (number, power) = unit.unwrap_or((short, 0));
    let bytes = number.trim().parse::<f64>().map(|number| number * 1024f64.powi(power));
    match bytes {
        Ok(bytes) if (1024f64.powi(2)..=1024f64.powi(5)).contains(&bytes) => Ok(bytes as u64),
        _ => Err("expected a size of at least 1M, such as 512M or 2G".into()),
    }
}

pub fn cpus(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|cpus| (0.01..=4096.0).contains(cpus))
        .ok_or("expected a number such as 1 or 1.5".into())
}

/// A host, an address, a `*.domain` pattern or `none`, from any of those or from a URL.
pub fn api(text: &str) -> Result<String, String> {
    let (scheme, rest) = text.trim().split_once("://").unwrap_or(("", text.trim()));
    let (wildcard, rest) = rest.strip_prefix("*.").map_or(("", rest), |rest| ("*.", rest));
    if let (Ok(address), "") = (rest.parse::<std::net::IpAddr>(), scheme) {
        return Ok(address.to_string());
    }
    let url = url::Url::parse(&format!("https://{rest}")).ok();
    let host = url
        .as_ref()
        .and_then(url::Url::host_str)
        .map(|host| host.trim_matches(['[', ']']).trim_end_matches('.'));
    let is_host = |host: &&str| {
        !host.is_empty() && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:".contains(&byte))
    };
    let host =
        host.filter(is_host).ok_or("expected one host, a URL, *.domain or none; repeat --api for more")?;
    Ok(format!("{wildcard}{host}"))
}

pub fn variable(text: &str) -> Result<Variable, String> {
    let (name, value) = text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value.into())));
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte)) {
        return Err("expected NAME or NAME=VALUE".into());
    }
    Ok(Variable { name: name.into(), value })
}

/// From `~`, also where the shell has already put the user's own home in its place.
pub fn used_path(text: &str) -> Result<String, String> {
    let path = std::path::Path::new(text);
    let home = std::env::home_dir().filter(|home| home.parent().is_some());
    let in_home = path.strip_prefix("~").ok().or_else(|| path.strip_prefix(home?).ok());
    match in_home {
        Some(rest) if rest.as_os_str().is_empty() => {
            Err("name a file or folder in the home, not all of it".into())
        }
        Some(rest) => Ok(format!("~/{}", rest.display())),
        None if path.is_absolute() => Ok(text.into()),
        None => Err("expected a path that starts with ~/ or /".into()),
    }
}

pub fn persona(text: &str) -> Result<Persona, String> {
    Persona::ALL
        .into_iter()
        .find(|persona| persona.name() == text)
        .ok_or("expected developer, later, ci or bare".into())
}

pub fn runtime(text: &str) -> Result<Runtime, String> {
    match text {
        "native" => Ok(Runtime::Native),
        "runsc" => Ok(Runtime::Runsc),
        _ => Err("expected native or runsc".into()),
    }
}

pub fn network(text: &str) -> Result<NetworkMode, String> {
    match text {
        "sink" => Ok(NetworkMode::Sink),
        "none" => Ok(NetworkMode::None),
        _ => Err("expected sink or none".into()),
    }
}

/// Read with the flags, so that a mistake in the file costs no run.
pub fn accept_list(path: &str) -> Result<AcceptList, String> {
    const LARGEST: u64 = 1 << 20;
    match File::open(path).and_then(|file| io::read_to_string(file.take(LARGEST + 1))) {
        Ok(text) if text.len() as u64 > LARGEST => Err("it is larger than 1 MiB".into()),
        Ok(text) => text.parse(),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => Err("it must be saved as UTF-8".into()),
        Err(error) => Err(error.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_api_is_its_host_however_it_is_written() {
        for text in [
            "api.acme.example",
            "https://u:p@API.Acme.example:8443/v1?x",
            "api.acme.example.",
            "api.acme.example:443",
        ] {
            assert_eq!(api(text).unwrap(), "api.acme.example");
        }
        assert_eq!(api("https://*.acme.example/").unwrap(), "*.acme.example");
        assert_eq!(api("bücher.example").unwrap(), "xn--bcher-kva.example");
        assert_eq!(api("http://[2001:DB8::1]/").unwrap(), api("2001:db8::1").unwrap());
        for text in ["", "*", "a.example,b.example", "a b"] {
            assert!(api(text).is_err(), "{text}");
        }
    }

    #[test]
    fn sizes_and_durations_are_read_as_people_write_them() {
        assert_eq!([size("512M"), size("512MiB"), size("0.5g")], [const { Ok(512 << 20) }; 3]);
        assert!(size("512").is_err() && size("NaN").is_err() && size("-1G").is_err());
        assert_eq!(duration("0"), Ok(Duration::ZERO));
        assert_eq!(duration("40d"), duration("3456000"));
        assert!(duration("99999999999999d").is_err() && timeout("0").is_err());
    }
}
