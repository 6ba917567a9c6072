//! The content hash, both ways: respellings agree, and any changed value differs.

use proptest::prelude::*;
use serde_json::Value;

use crate::support::*;

type Sent<'a> = (&'a str, &'a [u8]);

/// Whether the second body replays the first.
async fn same(first: Sent<'_>, second: Sent<'_>) -> bool {
    let app = App::new();
    assert_ran(
        &app.send(keyed_as("/key", "k", first.0), first.1.to_vec())
            .await,
        1,
    );
    assert_eq!(
        *app.runs.last_body.lock(),
        first.1,
        "the handler gets the body as it was sent"
    );
    let answer = send_stream(
        &app.router,
        keyed_as("/key", "k", second.0),
        chunked(second.1.to_vec(), 7),
    )
    .await;
    if !answer.replayed() {
        assert_refused(&answer, 422, "content-changed");
    }
    answer.replayed()
}

async fn check(kind: &str, alike: &[(&str, &str)], unlike: &[(&str, &str)]) {
    for (pairs, expected) in [(alike, true), (unlike, false)] {
        for (a, b) in pairs {
            assert_eq!(
                same((kind, a.as_bytes()), (kind, b.as_bytes())).await,
                expected,
                "{a} against {b}"
            );
        }
    }
}

#[tokio::test]
async fn json_is_compared_by_its_value() {
    let alike = [
        (
            r#"{"a":1,"b":[true,null]}"#,
            "\u{feff}{ \"b\" : [ true,\r\n\tnull ], \"a\" : 1 }\n",
        ),
        (r#""é/😀""#, r#""\u00e9\/\ud83d\ude00""#),
        (r#"{"é":1}"#, r#"{"\u00E9":1}"#),
        (
            "[1,100,0.5,0,-0.015,10]",
            "[1.0,1e2,5E-1,-0.0,-15e-3,10.00]",
        ),
        ("[0,120]", "[0e5,0.0012e+5]"),
        ("", " \n"),
    ];
    let unlike = [
        ("[1,2]", "[2,1]"),
        ("1", r#""1""#),
        ("10", "1"),
        ("1e400", "1e401"),
        ("0.1", "0.10000000000000001"),
        (
            "123456789012345678901234567890",
            "123456789012345678901234567891",
        ),
        (r#"{"a":1,"a":2}"#, r#"{"a":2,"a":1}"#),
        (r#"{"a":null}"#, "{}"),
        (r#"{"a":{"b":1},"c":2}"#, r#"{"a":{"b":1,"c":2}}"#),
        (r#"["ab",""]"#, r#"["a","b"]"#),
        (r#""a\r\nb""#, r#""a\nb""#),
        ("[]", "{}"),
        ("null", ""),
    ];
    check(JSON, &alike, &unlike).await;
    assert!(
        same(
            (JSON, br#"{"a":1,"b":2}"#),
            (
                "Application/Merge-Patch+JSON ; charset=UTF-8",
                br#"{"b":2,"a":1}"#
            )
        )
        .await
    );
}

#[tokio::test]
async fn long_nested_objects_are_compared_like_short_ones() {
    let long = "x".repeat(40_000);
    let body =
        |first: &str, last: &str| format!(r#"[{{"outer":{{{first},"text":"{long}",{last}}}}}]"#);
    let original = body(r#""a":1"#, r#""z":2"#);
    check(
        JSON,
        &[(&original, &body(r#""z":2"#, r#""a":1.0"#))],
        &[(&original, &body(r#""a":1"#, r#""z":3"#))],
    )
    .await;
}

#[tokio::test]
async fn forms_are_compared_by_their_fields() {
    let alike = [
        ("a=1&b=2&a=3", "b=2&a=1&a=3"),
        ("name=Zo%C3%AB+K", "%6eame=Zo%c3%ab%20K&"),
        ("t=a%0D%0Ab%0Dc", "t=a%0Ab%0Ac"),
        ("a", "a="),
    ];
    let unlike = [
        ("a=1&a=2", "a=2&a=1"),
        ("a=%FF", "a=%FE"),
        ("a=1%26b%3D2", "a=1&b=2"),
        ("a=%2B", "a=+"),
        ("a=1", "a=1+"),
        ("a=1", "a=1 "),
        ("a=1", "A=1"),
        ("a=", ""),
        ("t=%0D%0A%0D%0A", "t=%0A"),
    ];
    check(FORM, &alike, &unlike).await;
}

#[tokio::test]
async fn multipart_is_compared_by_its_fields_and_files() {
    let file = r#""f"; filename="résumé.txt""#;
    let (kind, original) = multipart("one", &[("t", b"a\r\nb"), (file, b"x\r\ny")]);
    let others: [(&[Sent], bool); 4] = [
        (&[(file, b"x\r\ny"), (r#""t""#, b"a\nb")], true),
        (&[("t", b"a\r\nb"), (file, b"x\ny")], false),
        (
            &[
                ("t", b"a\r\nb"),
                (r#""f"; filename="other.txt""#, b"x\r\ny"),
            ],
            false,
        ),
        (&[("t", b"a\r\nb"), ("f", b"x\r\ny")], false),
    ];
    for (parts, expected) in others {
        let (other_kind, other) = multipart("----another", parts);
        assert_eq!(
            same((&kind, &original), (&other_kind, &other)).await,
            expected,
            "{parts:?}"
        );
    }
    let (kind, no_file) = multipart("x", &[("t", b"1"), (r#""f"; filename="""#, b"")]);
    assert!(same((&kind, &no_file), (FORM, b"t=1&f=")).await);
}

#[tokio::test]
async fn other_bodies_are_compared_byte_for_byte() {
    check(
        "application/octet-stream",
        &[("a\r\n", "a\r\n")],
        &[("a\r\n", "a\n"), ("a", "")],
    )
    .await;
    assert!(!same(("text/csv", b"a"), ("text/plain", b"a")).await);
    assert!(same(("text/plain", b""), (JSON, b"")).await);
}

#[tokio::test]
async fn method_path_and_query_are_content() {
    let app = App::new();
    app.send(keyed("/key?a=1&b=x+y", "k"), "").await;
    assert_replayed(&app.send(keyed("/key?b=x%20y&a=1", "k"), "").await, 1);
    let changed = [
        keyed("/key?a=2&b=x+y", "k"),
        keyed("/key/other?a=1&b=x+y", "k"),
        keyed("/key?a=1&b=x+y", "k").method("PUT"),
    ];
    for head in changed {
        assert_refused(&app.send(head, "").await, 422, "content-changed");
    }
    assert_refused(
        &app.send(keyed_as("/key?a=1", "k", FORM), "b=x+y").await,
        422,
        "content-changed",
    );
}

/// Small alphabets make near misses, and equal pairs, common.
fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        (-2..12i64).prop_map(|number| Value::from(number * 10)),
        "[a\"é😀]{0,2}".prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map("(a_long_start)?[abé]{0,2}", inner, 0..5)
                .prop_map(Value::from_iter),
        ]
    })
}

/// Spells a value another way, steered by `choices`.
fn respell(value: &Value, choices: &mut impl Iterator<Item = usize>) -> String {
    let choice = choices.next().unwrap();
    let escape = |text: &str| {
        format!(
            "\"{}\"",
            text.encode_utf16()
                .map(|unit| format!("\\u{unit:04x}"))
                .collect::<String>()
        )
    };
    let spelled = match value {
        Value::String(text) if choice > 2 => escape(text),
        Value::Number(number) => format!("{number}{}", ["", ".0", "e0", ".00E+0"][choice % 4]),
        Value::Array(items) => format!(
            "[{}]",
            items
                .iter()
                .map(|item| respell(item, choices))
                .collect::<Vec<_>>()
                .join(",")
        ),
        Value::Object(members) => {
            let mut members: Vec<_> = members
                .iter()
                .map(|(key, value)| format!("{}:{}", escape(key), respell(value, choices)))
                .collect();
            members.reverse();
            let turn = choice % members.len().max(1);
            members.rotate_left(turn);
            format!("{{{}}}", members.join(" , "))
        }
        other => other.to_string(),
    };
    spelled + ["", " ", "\r\n\t"][choice % 3]
}

/// Puts `new` in place of the node that `path` leads to.
fn graft(value: &mut Value, path: &[usize], new: Value) {
    let mut children: Vec<_> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(members) => members.values_mut().collect(),
        _ => Vec::new(),
    };
    match path {
        [step, rest @ ..] if !children.is_empty() => {
            graft(children.swap_remove(step % children.len()), rest, new)
        }
        _ => *value = new,
    }
}

fn fields() -> impl Strategy<Value = Vec<(String, String)>> {
    prop::collection::vec(("[ab]", "[a=&+é \n]{0,1}"), 0..4)
}

fn by_name(mut fields: Vec<(String, String)>) -> Vec<(String, String)> {
    fields.sort_by(|a, b| a.0.cmp(&b.0));
    fields
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn respelled_json_agrees_and_changed_json_differs(original in value(), new in value(), choices in prop::collection::vec(0..12usize, 1..6)) {
        let mut changed = original.clone();
        graft(&mut changed, &choices, new);
        for other in [&original, &changed] {
            let respelled = respell(other, &mut choices.iter().copied().cycle());
            let agree = block_on(same((JSON, original.to_string().as_bytes()), (JSON, respelled.as_bytes())));
            prop_assert_eq!(agree, *other == original, "{} against {}", original, respelled);
        }
    }

    #[test]
    fn forms_agree_across_encodings_exactly_when_their_fields_do(first in fields(), other in fields()) {
        let encoded = form_urlencoded::Serializer::new(String::new()).extend_pairs(&first).finish();
        for second in [by_name(first.clone()), other] {
            let texts: Vec<_> = second.iter().map(|(_, text)| text.replace('\n', "\r\n")).collect();
            let parts: Vec<_> = second.iter().zip(&texts).map(|((name, _), text)| (name.as_str(), text.as_bytes())).collect();
            let (kind, body) = multipart("boundary", &parts);
            let agree = block_on(same((FORM, encoded.as_bytes()), (&kind, &body)));
            prop_assert_eq!(agree, by_name(first.clone()) == by_name(second));
        }
    }

    #[test]
    fn any_bytes_under_any_type_run_or_are_refused(body in "([\\[\\]{}\":,a1e.%&=-]|--x|\r\n|Content-Disposition: form-data; name=a){0,16}") {
        for kind in [JSON, FORM, "multipart/form-data; boundary=x"] {
            let status = block_on(async { App::new().send(keyed_as("/key", "k", kind), body.clone()).await.status });
            prop_assert!(status == 201 || status == 400);
        }
    }
}
