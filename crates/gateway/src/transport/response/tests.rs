use http::header::CONTENT_TYPE;

use super::*;

const CHUNKED: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: Chunked\r\n\r\n";

#[derive(Debug, PartialEq)]
enum End {
    Reusable,
    Closes,
    BrokeOff,
    Faulty,
}

/// The body and its end, when the reply arrives `pace` bytes at a time and the connection then closes.
fn read_at(reply: &str, pace: usize) -> (String, End) {
    let (mut received, mut decoder, mut body) = (BytesMut::new(), None, String::new());
    for piece in reply.as_bytes().chunks(pace) {
        received.extend_from_slice(piece);
        if decoder.is_none() {
            let Ok(head) = take_head(&mut received, &[]) else { return (body, End::Faulty) };
            decoder = head.map(|(_, decoder)| decoder);
        }
        while let Some(decoder) = &mut decoder {
            match decoder.take(&mut received) {
                Ok(bytes) if bytes.is_empty() => break,
                Ok(bytes) => body.push_str(&String::from_utf8_lossy(&bytes)),
                Err(_) => return (body, End::Faulty),
            }
        }
    }
    let whole = decoder.take_if(Decoder::close);
    (body, whole.map_or(End::BrokeOff, |decoder| if decoder.keeps_alive { End::Reusable } else { End::Closes }))
}

#[track_caller]
fn check(reply: &str, body: &str, end: End) {
    let expected = (body.to_owned(), end);
    for pace in 1..=reply.len() {
        assert_eq!(read_at(reply, pace), expected, "{reply:?}, {pace} bytes at a time");
    }
}

#[test]
fn a_body_ends_where_its_head_says_however_it_is_cut() {
    check("HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\nhello, again", "hello", End::Reusable);
    check("HTTP/1.1 200 OK\r\ncontent-length: 5, 5\r\nContent-Length: 5\r\n\r\nhello", "hello", End::Reusable);
    check("HTTP/1.1 200\r\ncontent-length: 0\r\n\r\n", "", End::Reusable);
    check("HTTP/1.1 204 No Content\r\ncontent-length: 5\r\n\r\n", "", End::Reusable);
    check("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 200 OK\r\n\r\nhello", "hello", End::Closes);
    check(
        &format!("{CHUNKED}2\r\nhe\r\nA;note=1\r\nllo,\r\n0\r\n!\r\n1\r\n?\r\n0\r\n\r\n"),
        "hello,\r\n0\r\n!?",
        End::Reusable,
    );
    check(&format!("{CHUNKED}5\r\nhello\r\n0\r\nserver-timing: a\r\nother: b\r\n\r\n"), "hello", End::Reusable);
}

#[test]
fn a_connection_in_doubt_is_not_used_again() {
    check("HTTP/1.0 200 OK\r\ncontent-length: 2\r\n\r\nhi", "hi", End::Closes);
    check("HTTP/1.1 200 OK\r\nconnection: x, Close\r\ncontent-length: 2\r\n\r\nhi", "hi", End::Closes);
    check(
        "HTTP/1.1 200 OK\r\ncontent-length: 1\r\ntransfer-encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n",
        "hi",
        End::Closes,
    );
    check("HTTP/1.1 200 OK\r\ntransfer-encoding: chunked, gzip\r\n\r\n0\r\n\r\n", "0\r\n\r\n", End::Closes);
    check("HTTP/1.1 101 Switching Protocols\r\n\r\n", "", End::Closes);
}

#[test]
fn a_reply_that_stops_early_is_not_whole() {
    check("HTTP/1.1 200 OK\r\ncontent-le", "", End::BrokeOff);
    check("HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\nhel", "hel", End::BrokeOff);
    check(&format!("{CHUNKED}5\r\nhello\r\n"), "hello", End::BrokeOff);
    check(&format!("{CHUNKED}5\r\nhello\r\n0\r\n"), "hello", End::BrokeOff);
    check(&format!("{CHUNKED}ffffffffffffffff\r\nhello"), "hello", End::BrokeOff);
}

#[test]
fn what_came_before_a_fault_is_kept() {
    check("SSH-2.0-OpenSSH\r\n", "", End::Faulty);
    check("HTTP/1.1 200 OK\r\ncontent-length: 2\r\ncontent-length: 3\r\n\r\nhi", "", End::Faulty);
    check("HTTP/1.1 200 OK\r\ncontent-length: +2\r\n\r\nhi", "", End::Faulty);
    check(&format!("{CHUNKED}2\r\nhello\r\n0\r\n\r\n"), "he", End::Faulty);
    check(&format!("{CHUNKED}2\r\nhi\r\n\r\n\r\n"), "hi", End::Faulty);
    check(&format!("{CHUNKED}2\r\nhi\r\n1ffffffffffffffff\r\n"), "hi", End::Faulty);
}

#[test]
fn framing_without_end_is_cut_off() {
    let endless = "x".repeat(MAX_FRAMING_BYTES);
    for start in ["HTTP/1.1 200 OK\r\nnote: ".into(), format!("{CHUNKED}1;"), format!("{CHUNKED}0\r\nnote: ")] {
        assert_eq!(read_at(&(start + &endless), 4096).1, End::Faulty);
    }
}

#[test]
fn only_the_wanted_headers_are_kept() {
    let mut received = BytesMut::from("HTTP/1.1 429 Slow\r\nSet-Cookie: a\r\nContent-Type: text/plain\r\n\r\n");
    let (head, _) = take_head(&mut received, &[CONTENT_TYPE]).ok().flatten().expect("the head is whole");
    assert_eq!(head.status, StatusCode::TOO_MANY_REQUESTS);
    assert_eq!(head.headers, HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("text/plain"))]));
}
