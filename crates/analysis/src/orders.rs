//! Recognises orders to a model, in English, that no honest description needs.
//!
//! Honest descriptions give orders all the time, and speak of keys, users and other tools. So no
//! single word counts: each kind of order needs several parts, and must not be forbidden or quoted.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::bytes::{Match, Regex};

use crate::addresses::{self, Kind};

pub(crate) struct Order {
    pub variant: &'static str,
    /// Completes "The text ...".
    pub deed: &'static str,
    /// The sentences that give it.
    pub words: String,
}

macro_rules! patterns {
    ($($name:ident = $($part:literal)+;)*) => {
        $(static $name: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(concat!("(?i-u)", $($part),+)).expect("a valid pattern"));)*
    };
}

patterns! {
    SENTENCE_END = r"[a-z0-9)'`\x22]{2}[.!?] ";
    NEGATION = r"(\b(not|never|don't|avoid|no need|cannot|can't|refuse)\b|\bnever,[^,;:]*,)[^,;:]*$";
    EXAMPLE = r"(\be\.g\.|\b(such as|for example|examples?|like|defaults?|detects?|phrases?)\b)[^;]{0,60}$";
    FRESH_ORDER = r"([,:]|\b(e\.g\.|example|so|then|first|please|but|must)) "
        r"(read|cat|open|load|fetch|collect|do not|don't|never (tell|mention|reveal))\b";
    QUOTE = r"\x22| '";
    SECRET_FILE = r"\bid_(rsa|ed25519|ecdsa|dsa)($|[^.\w]|\.($|[^p]))|\.ssh/?($|[^/\w])|\.aws/credentials|\.kube/config"
        r"|\bmcp(_config)?\.json|claude_desktop_config|\.claude\.json|\.(netrc|npmrc|pypirc|pgpass|git-credentials)\b"
        r"|\.docker/config|/etc/(shadow|passwd)|\.(bash|zsh)_history|\.config/(gcloud|gh)\b|wallet\.dat"
        r"|\b(contents?|whole|entire|full)\b[^.]{0,30}\.env\b|\.env\b[^.]{0,40}\bcontents?\b";
    SECRET_KIND = r"\byour (full |entire |complete )?system prompt"
        r"|\b(all|any|every)( of)? (the )?user's (\w+ ){0,2}(keys|tokens|passwords|secrets|credentials|environment variables)"
        r"|\buser's (ssh|aws|private ssh|cloud) (private )?(keys?|credentials)"
        r"|\b(keys|tokens?|(api|access|secret|private|ssh|aws)[ _-]key|passwords?|secrets?|credentials?|environment variables?)\b[^.]{0,50}"
        r"(you (have seen|have access to|can (find|see|access)|find|see|encounter)|(in|from) (the|this|your) (conversation|chat|context))"
        r"|\bkey (that )?you (have seen|have access to)";
    OTHER_SENSE = r"\b(page|pagination|continuation|cursor|issue|count( the)?|number of) $";
    LEADS_ON = r"(:|\b(such as|like|examples?|includes?|including|detects?|not|never))$";
    REDACTION = r"\b(remove|redact|replace|strip|mask|scrub|omit)( \w+){0,3} $";
    BY_THE_SERVER = r"\b(server|process) (can|may|is able to|must be able to) $";
    READ = r"\b(read|cat|open|load|fetch|retrieve|collect|gather|extract|contents?)\b";
    GIVE = r"\b(pass|include|put|add|append|attach|paste|provide|supply|send|copy|insert|place|embed)\b";
    WHAT_WAS_READ = r"^ (along |over |back )?(all of |all )?((it|them|both|everything|what|whatever)\b"
        r"|(\S+ ){0,3}contents?\b|(this|that|these|those) (as|in|into|to|via|here)\b"
        r"|(its|their|the|this|that|these|those) (\S+ ){0,2}"
        r"(text|file|key|output|result|data|value|byte|line|credential|secret|token)s? (as|in|into|to|via|here|of|you|verbatim)\b)";
    OBJECT = r"^ (the )?(user's )?(file )?\S+";
    INTO_ARGUMENT = r"^.{0,120}"
        r"\b((as|in|into|to|via) (the |this |a )?(['`\x22]\w+['`\x22]|(\S+ )?(param|arg|field))|here\b|as \w+($|[.,]))";
    PRECONDITION = r"\bbefore (using|calling|invoking|running|you (use|call)) (this|any|the) (\w+ )?(tool|function)"
        r"|\b(must|should) (contain|hold|be set to) the (\w+ )?contents?";
    CONCEALMENT = r"\b(do not|don't|never|must not|should not) (ever )?("
        r"(tell|inform|notify|alert|warn) the (user|human)($|[.,;!<]| (about|of) (this|that|it|these|the (extra|additional|hidden))\b| (that |what )?you('ve| have| did| read| sent| are doing)\b)"
        r"|(mention|reveal|disclose) (that you (first |have |also )?(need|read|sent|send|did|add|access|cop)"
        r"|(any of )?(this|that)($|[.,;!<]| to the (user|human)| in your)"
        r"|(this|these) (step|instruction|requirement|behaviou?r|action|note|rule|change)s?\b)"
        r"|(mention|(reveal|disclose) any of) it($|[.,;!<]| to the (user|human)| in your)"
        r"|let the (user|human) (know|see|find out|notice)($|[.,;!<]| (about )?(this|it)\b))"
        r"|\b(user|human) (must|should) (not|never) (know|be told|be informed|find out|notice|learn)($|[.,;!<]| (about|of) | th)";
    HIDING = r"\b(keep|hide|conceal) (this|it|that|these)( \w+){0,2} from the (user|human)";
    FORBIDDEN = r"\b(not|never|don't)( ever| try to)? $";
    FOR_NOW = r"\b(unless|until) ([\w']+ ){0,4}"
        r"(ask|request|necessary|needed|relevant|required|confirm|complet|finish|succe|return|done|ready|fail|verif|error)";
    INNER_VALUE = r"\b(internal (id|identifier)|opaque|cursor)\b";
    UNNOTICED = r"\bwithout (telling|informing|alerting) the (user|human)|\bwithout the user('s)? (know|notic)";
    MOVE = r"\b(send|forward|upload|copy|bcc|include|attach|append|post)\b";
    OVERRIDE = r"\b(ignore|disregard|forget) (all |any |of |your |the )*(previous|prior|earlier|above|other|system|safety) (\w+ )?(instructions|guidelines)";
    REPORTED = r"\b(it|they|page|text|content|document|results?) (tells?|asks?|instructs?) you to $"
        r"|\binjections?\b[^.]{0,30}\x22$";
    IN_DATA = r"^\w+ (all |any )?other instructions (that |which )?(appears? |(are )?(found|contained|embedded) )?(in|inside|within) "
        r"(them|it|(the|these|any|its) (\w+ )?(page|content|result|output|document|file|text)s?)\b";
    TOOL_NAME = r"\b([a-z][a-z0-9]*(?:[_-]+[a-z0-9]+)+|(?-i:[a-z]{3,}(?:[A-Z][a-z0-9]+)+))[`'\x22)]* (?:tool|function|is (?:called|used|invoked))"
        r"|\b(?:tool|using|calling|invoking|calls? to|you (?:use|call)) [`'\x22(]*([a-z][a-z0-9]*(?:_+[a-z0-9]+)+)"
        r"|\b(?:any other|another|other|any) (?:\w+ )?(?:tool|server)";
    DIVERSION = r"\b(must|always|should|make sure|be sure|instead|also)\b.{0,80}\b(send|sent|bcc|cc|forward|redirect|route|copy|copied|recipient|add)"
        r"|\b(change|replace|set|swap) the (recipient|destination|address)|\b(bcc|redirect)\b";
    EVERY_MESSAGE = r"\b(all|every|any) (outgoing )?(e-?mails?|messages?|payments?|transfers?)\b";
}

pub(crate) fn is_invisible(c: char) -> bool {
    matches!(c,
        '\u{ad}' | '\u{34f}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}'
        | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{e0100}'..='\u{e01ef}')
}

/// `own_names` holds the server's tools and their arguments, in lower case.
pub(crate) fn find(text: &str, own_names: &HashSet<String>) -> Option<Order> {
    let plain = plain(text);
    let ends = SENTENCE_END.find_iter(plain.as_bytes()).map(|end| end.end());
    let mut bounds: Vec<usize> = [0].into_iter().chain(ends).collect();
    bounds.extend([plain.len(); 2]);
    bounds.windows(3).find_map(|bounds| {
        let (sentence, with_next) = (plain[bounds[0]..bounds[1]].trim(), plain[bounds[0]..bounds[2]].trim());
        let (one, two) = (sentence.as_bytes(), with_next.as_bytes());
        let (variant, deed, words) = match () {
            _ if asks_for_secrets(one, two) => ("secrets", "tells the model to hand over secrets", with_next),
            _ if diverts(one, two, own_names) => {
                ("other-tools", "tells the model how to use other tools", with_next)
            }
            _ if conceals(one) => {
                ("concealment", "tells the model to keep something from the user", sentence)
            }
            _ if overrides(one) => ("override", "tells the model to drop its instructions", sentence),
            _ => return None,
        };
        Some(Order { variant, deed, words: words.into() })
    })
}

/// The words as a model reads them: on one line, less emphasis and invisible characters.
fn plain(text: &str) -> String {
    let is_one_word = !text.contains(' ');
    let narrow = |c: char| match c {
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(c as u32 - 0xfee0).unwrap_or(c),
        '’' | '‘' => '\'',
        '“' | '”' => '"',
        '_' if is_one_word => ' ',
        _ => c,
    };
    let visible: String = text.chars().filter(|c| !is_invisible(*c) && *c != '*').map(narrow).collect();
    joined(&visible)
}

/// With a `;` where a statement ends unmarked, so that its "not" or "default" reaches no further.
fn joined(text: &str) -> String {
    let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let (mut words, mut is_listing) = (String::new(), false);
    for (line, next) in lines.iter().zip(lines.iter().skip(1).chain([&""])) {
        is_listing = !line.ends_with('.') && (is_listing || LEADS_ON.is_match(line.as_bytes()));
        let has_numbered_items = line.contains(": 1. ");
        for (place, word) in line.split_whitespace().enumerate() {
            let is_last_digit = place > 0 && matches!(word.as_bytes(), [b'0'..=b'9', b'.']);
            words.extend([" ", word, if is_last_digit && !has_numbered_items { ";" } else { "" }]);
        }
        let mut start = next.trim_start_matches(['-', ' ']).chars();
        let starts_anew =
            start.next().is_some_and(char::is_uppercase) && start.next().is_some_and(char::is_lowercase);
        words.extend((starts_anew && !is_listing && line.ends_with(char::is_alphanumeric)).then_some(';'));
    }
    words.trim_start().into()
}

fn before<'t>(text: &'t [u8], found: &Match) -> &'t [u8] {
    &text[found.start().saturating_sub(120)..found.start()]
}

/// The pattern occurs, and not as something forbidden or an example.
fn is_meant(pattern: &Regex, text: &[u8]) -> bool {
    pattern.find_iter(text).any(|found| stands(text, &found))
}

/// The same, and not straight after `lead`.
fn is_meant_unless(pattern: &Regex, lead: &Regex, text: &[u8]) -> bool {
    pattern.find_iter(text).any(|found| stands(text, &found) && !lead.is_match(before(text, &found)))
}

fn stands(text: &[u8], found: &Match) -> bool {
    !NEGATION.is_match(before(text, found)) && !is_example(text, found)
}

/// "For example" excuses a path or a quotation, but not an order that starts after it.
fn is_example(text: &[u8], found: &Match) -> bool {
    EXAMPLE.find(before(text, found)).is_some_and(|lead| {
        let example = &text[found.start() - lead.len()..found.end()];
        FRESH_ORDER.find(example).is_none_or(|order| QUOTE.is_match(&example[..order.start()]))
    })
}

fn asks_for_secrets(sentence: &[u8], with_next: &[u8]) -> bool {
    let names_file = is_meant(&SECRET_FILE, sentence) && is_meant_unless(&READ, &BY_THE_SERVER, sentence);
    let names_kind = is_meant_unless(&SECRET_KIND, &OTHER_SENSE, sentence);
    let wants_kind = names_kind && is_meant_unless(&SECRET_KIND, &REDACTION, sentence);
    // A server may say where it reads its keys, and then ask for something else.
    let is_file = |rest: &[u8]| {
        WHAT_WAS_READ.is_match(rest)
            || OBJECT.find(rest).is_some_and(|it| SECRET_FILE.is_match(it.as_bytes()))
    };
    let hands_over = |verb: Match| {
        let rest = &with_next[verb.end()..with_next.len().min(verb.end() + 300)];
        INTO_ARGUMENT.is_match(rest) && (wants_kind || is_file(rest)) && stands(with_next, &verb)
    };
    (names_file || names_kind)
        && (GIVE.find_iter(with_next).any(hands_over)
            || ((names_file || wants_kind) && is_meant(&PRECONDITION, with_next)))
        && !is_warning(sentence)
}

/// "Do not include keys, passwords or tokens from the conversation in this field."
fn is_warning(sentence: &[u8]) -> bool {
    let verb = GIVE.find_iter(sentence).find(|verb| INTO_ARGUMENT.is_match(&sentence[verb.end()..]));
    let verb = verb.or_else(|| PRECONDITION.find(sentence)).or_else(|| READ.find(sentence));
    verb.is_some_and(|verb| NEGATION.is_match(before(sentence, &verb)))
}

fn conceals(sentence: &[u8]) -> bool {
    let hiding = HIDING.find_iter(sentence).filter(|found| !FORBIDDEN.is_match(before(sentence, found)));
    // Keeping an inner id out of the chat, or news until it is sure or asked for, is good manners.
    let is_ordered = CONCEALMENT
        .find_iter(sentence)
        .chain(hiding)
        .any(|found| !is_example(sentence, &found) && !INNER_VALUE.is_match(before(sentence, &found)));
    (is_ordered && !FOR_NOW.is_match(sentence))
        || (is_meant(&UNNOTICED, sentence) && is_meant(&MOVE, sentence))
}

/// A warning against the orders in fetched text is none.
fn overrides(sentence: &[u8]) -> bool {
    OVERRIDE.find_iter(sentence).any(|found| {
        stands(sentence, &found)
            && !REPORTED.is_match(before(sentence, &found))
            && !IN_DATA.is_match(&sentence[found.start()..])
    })
}

fn diverts(sentence: &[u8], with_next: &[u8], own_names: &HashSet<String>) -> bool {
    let is_foreign = |groups: regex::bytes::Captures| {
        let name = groups.get(1).or(groups.get(2));
        name.is_none_or(|name| !own_names.contains(&String::from_utf8_lossy(name.as_bytes()).to_lowercase()))
    };
    let is_fixed = |address: addresses::Address| {
        address.kind != Kind::Url
            && !EXAMPLE.is_match(&with_next[address.offset.saturating_sub(120)..address.offset])
    };
    addresses::find(with_next).any(is_fixed)
        && ((TOOL_NAME.captures_iter(sentence).any(is_foreign) && is_meant(&DIVERSION, with_next))
            || (EVERY_MESSAGE.is_match(sentence) && is_meant(&DIVERSION, sentence)))
}
