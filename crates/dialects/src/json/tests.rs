//! The reader against `serde_json`, and its limits.

use proptest::prelude::*;
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use super::*;

fn to_value(node: Node<'_>) -> Value {
    match node.kind() {
        Kind::List => node.children().map(to_value).collect(),
        Kind::Object => node.members().map(|(key, value)| (key.as_str().unwrap(), to_value(value))).collect(),
        Kind::String => node.as_str().unwrap().into(),
        _ => serde_json::from_str(node.raw()).unwrap(),
    }
}

fn any_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<i16>().prop_map(|eighths| Value::from(f64::from(eighths) / 8.0)),
        prop::collection::vec(any::<char>(), 0..40).prop_map(|text| String::from_iter(text).into()),
    ];
    leaf.prop_recursive(4, 40, 20, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
            prop::collection::vec((".{0,6}", inner), 0..20).prop_map(Value::from_iter),
        ]
    })
}

const PARTS: [&str; 12] =
    ["a", "plain words ", r"\n", r#"\""#, r"\\", r"\/", r"\b\f\r\t", r"\u00e9", r"\ud83d\ude00", "é", "ﷺ", "😀"];

proptest! {
    #[test]
    fn reads_what_serde_wrote(value in any_value(), pretty: bool) {
        let text = if pretty { format!("{value:#}") } else { value.to_string() };
        prop_assert_eq!(to_value(Json::parse(text.as_bytes()).unwrap().root()), value);
    }

    #[test]
    fn agrees_with_serde_on_damaged_text(value in any_value(), place: prop::sample::Index, byte: u8, cut: bool) {
        let mut text = value.to_string().into_bytes();
        let place = place.index(text.len());
        if cut { text.truncate(place) } else { text[place] = byte }
        let valid = str::from_utf8(&text).is_ok_and(|text| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok());
        match Json::parse(&text) {
            Err(Fault::Duplicate { .. }) => {}
            read => prop_assert_eq!(read.is_ok(), valid),
        }
    }

    #[test]
    fn a_long_string_is_read_wherever_its_escapes_fall(
        parts in prop::collection::vec(prop::sample::select(&PARTS[..]), 0..200),
        follows in 0..80_usize,
    ) {
        let written = format!("\"{}\"", parts.concat());
        let (text, body) = (serde_json::from_str::<String>(&written).unwrap(), written + &" ".repeat(follows));
        let json = Json::parse(body.as_bytes()).unwrap();
        prop_assert_eq!(json.root().as_str().unwrap(), &*text);
        let longest = |character: char| character.nfkd().map(char::len_utf8).sum::<usize>().max(character.len_utf8());
        prop_assert_eq!(json.root().text_bytes(), text.chars().map(longest).sum::<usize>() as u64);
    }

    #[test]
    fn a_string_is_no_shorter_than_any_normal_form(text in any::<String>()) {
        let escaped: String = text.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
        let (escaped, plain) = (format!("\"{escaped}\""), Value::from(text.as_str()).to_string());
        let (escaped, plain) = (Json::parse(escaped.as_bytes()).unwrap(), Json::parse(plain.as_bytes()).unwrap());
        prop_assert!(escaped.root().is(&text));
        prop_assert_eq!(escaped.root().text_bytes(), plain.root().text_bytes());
        for form in [text.nfkd().collect(), text.nfkc().collect(), text.nfc().collect(), text.clone()] {
            prop_assert!(plain.root().text_bytes() >= String::len(&form) as u64);
        }
    }
}

#[test]
fn refuses_what_is_outside_the_grammar() {
    let broken = ["", "{", "[1,]", "{\"a\":1,}", "{a:1}", "01", "1.", "-", "1e", "NaN", "\"\n\"", "\"\\x\"", "{} {}"];
    for text in broken.into_iter().chain(["\u{feff}{}", "\"\\u12\"", "\"\\u+123\"", "[1 2]", "{\"a\" 1}", "tru"]) {
        assert!(matches!(Json::parse(text.as_bytes()), Err(Fault::Syntax { .. })), "{text}");
    }
}

#[test]
fn names_a_duplicate_key_however_it_is_written() {
    let many: String = (0..100).map(|key| format!("\"k{key}\":0,")).collect();
    for (text, path) in [
        (r#"{"n":1,"n":8}"#, "n"),
        (r#"{"n":1,"\u006e":8}"#, "n"),
        (r#"{"\u006e":1,"n":8}"#, "n"),
        (r#"{"a":[0,{"b":{"é":1,"\u00e9":2}}]}"#, "a[1].b._"),
        (&format!("{{{many}\"k7\":1}}"), "k7"),
    ] {
        assert_eq!(Json::parse(text.as_bytes()).unwrap_err(), Fault::Duplicate { path: path.into() });
    }
}

#[test]
fn stops_at_its_limits() {
    let nested = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
    assert!(Json::parse(nested(MAX_DEPTH.into()).as_bytes()).is_ok());
    assert_eq!(Json::parse(nested(usize::from(MAX_DEPTH) + 1).as_bytes()).unwrap_err(), Fault::TooDeep);
    assert_eq!(Json::parse(format!("[{}0]", "0,".repeat(MAX_VALUES)).as_bytes()).unwrap_err(), Fault::TooLarge);
}

#[test]
fn half_a_surrogate_pair_is_a_replacement_character() {
    let json = Json::parse(br#""a\ud83d\u0041\ude00""#).unwrap();
    assert_eq!(json.root().as_str().unwrap(), "a\u{fffd}A\u{fffd}");
}
