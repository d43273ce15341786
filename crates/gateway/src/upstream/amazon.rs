//! The two protocols of Amazon's signed requests that take only XML: Query, and that of S3.

use super::Reply;
use super::asked::Asked;
use super::documents::FEW;
use super::records::Records;

const XML: &str = "text/xml";

pub(super) fn answer(asked: &Asked, records: &Records) -> Option<Reply> {
    let service = asked.signed_for.as_deref().filter(|_| !asked.speaks_json)?;
    let is_name = |action: &String| {
        (1..100).contains(&action.len()) && action.chars().all(|it| it.is_ascii_alphanumeric())
    };
    let has = |wanted: &str| asked.pairs.iter().any(|(name, _)| name == wanted);
    match asked.parameter("action").filter(|action| is_name(action) && has("Action") && has("Version")) {
        Some(action) => Some(Reply::of(XML, query(&action, records))),
        None if service != "s3" => None,
        None if !["GET", "HEAD"].contains(&asked.method.as_str()) => {
            Some(Reply::of(XML, "").with("etag", "\"1\""))
        }
        None if asked.path == "/" || asked.parameter("listtype").is_some() => {
            Some(Reply::of(XML, listing(records)))
        }
        None => None,
    }
}

/// What follows the action's verb names its records: `ListUsers` gives `Users`, each with a `UserName`.
fn query(action: &str, records: &Records) -> String {
    let noun = action.match_indices(char::is_uppercase).nth(1).map_or("Items", |(at, _)| &action[at..]);
    let one = noun
        .strip_suffix("ies")
        .map_or(noun.strip_suffix('s').unwrap_or(noun).into(), |stem| format!("{stem}y"));
    let fields = |id| {
        let (title, date) = (records.title(id), records.date(id));
        format!(
            "<{one}Name>{title}</{one}Name><{one}Id>{id}</{one}Id><Arn>arn:aws:iam::111122223333:user/{id}</Arn>\
             <Path>/</Path><Description>{title}</Description><CreateDate>{date}</CreateDate>"
        )
    };
    let content = if one == noun {
        fields(1)
    } else {
        FEW.ids.map(|id| format!("<member>{}</member>", fields(id))).collect()
    };
    format!(
        "<{action}Response><{action}Result><{noun}>{content}</{noun}><IsTruncated>false</IsTruncated>\
         <Account>111122223333</Account></{action}Result></{action}Response>"
    )
}

/// Of buckets and of objects at once, since a client looks only for what it expects.
fn listing(records: &Records) -> String {
    let (buckets, objects): (String, String) = FEW
        .ids
        .map(|id| {
            let (mark, date) = (records.mark, records.date(id));
            (
                format!("<Bucket><Name>b{id}-{mark}</Name><CreationDate>{date}</CreationDate></Bucket>"),
                format!("<Contents><Key>{id}-{mark}.txt</Key><LastModified>{date}</LastModified><Size>400</Size></Contents>"),
            )
        })
        .unzip();
    format!(
        "<ListBucketResult><Buckets>{buckets}</Buckets>{objects}<IsTruncated>false</IsTruncated></ListBucketResult>"
    )
}
