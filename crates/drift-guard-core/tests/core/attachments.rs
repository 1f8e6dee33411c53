//! Attached texts and images: what the model sees, and what is kept.

use std::fmt::{self, Write};
use std::sync::Arc;

use drift_guard_core::render::{Frame, Renderer};
use drift_guard_core::*;

use super::{deliver, read, refusal, send};

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01";

fn with(content: impl AsRef<[u8]>) -> Message {
    Message::new("ci", "red").with_attachment(Attachment::new("test.log", content).unwrap())
}

fn long_log() -> String {
    (0..250_000).map(|n| format!("\x1b[32mok\x1b[0m é {n}\r\n")).collect()
}

#[test]
fn a_short_text_arrives_whole_and_readable() {
    let mailbox = Mailbox::default();
    mailbox
        .send(with(
            b"\xa9 \x1b[1;31mFAILED\x1b[0m\ta\r\n\x1b]0;cut short\n\x1b]8;;u\x07b\x1b]8;;\x07\n",
        ))
        .unwrap();
    assert!(read(&mailbox).ends_with(
        "- from ci: red\n  [attached file \"test.log\", 52 bytes]\n    \u{fffd} FAILED\ta\n    \n    b"
    ));
    assert_eq!(Attachment::new("a", b"\xff\xfeo\0k\0").unwrap().text().unwrap(), "ok");
}

#[test]
fn a_long_text_arrives_as_its_start_and_end_within_any_budget() {
    let log = long_log();
    for budget in [400, 1000, 8192] {
        let mailbox = Mailbox::default();
        let seq = mailbox.send(with(&log)).unwrap().seq();
        let batch = mailbox.take_with(&TakeOptions::new().budget(budget)).unwrap().unwrap();
        let text = batch.blocks().remove(0).text;
        assert!(
            text.len() < budget.min(4500) && text.len() > budget / 2 - 400.min(budget / 2),
            "{text}"
        );
        for part in ["show tool with seq 1]\n    ok é 0\n", " left out]\n    ok é ", "ok é 249999"]
        {
            assert!(text.contains(part), "{text}");
        }
        batch.commit().unwrap();
        assert_eq!(mailbox.attachments(seq).unwrap()[0].content(), Some(log.as_bytes()));
    }
}

#[test]
fn an_image_goes_with_its_block_and_a_batch_has_only_so_many() {
    let (mailbox, image) = (Mailbox::default(), Attachment::new("shot.png", PNG).unwrap());
    mailbox
        .send(Message::new("ana", "").with_kind(Kind::User).with_attachment(image.clone()))
        .unwrap();
    (0..9).for_each(|_| assert!(mailbox.send(with(PNG)).is_ok()));
    let blocks = mailbox.take().unwrap().unwrap().blocks();
    assert_eq!([blocks[0].images.len(), blocks[1].images.len()], [7, 1]);
    assert_eq!(blocks[1].images[0].attachment, image);
    assert_eq!(
        blocks[1].images[0].data_url(),
        "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAAB"
    );
    assert!(
        blocks[1].text.contains("[attached image \"shot.png\", 24 bytes; "),
        "{}",
        blocks[1].text
    );
    assert!(mailbox.peek(1).unwrap()[0].message.attachments()[0].content().is_none());
}

#[test]
fn read_attachments_make_room_and_unread_ones_keep_only_peers_out() {
    let mailbox = Mailbox::new(Policy::default().with_attachment_bytes(25_000)).unwrap();
    let offer = || mailbox.send(with("x".repeat(10_000)));
    let kept =
        || (1..=4).map(|seq| mailbox.attachments(Seq(seq)).unwrap().len()).collect::<Vec<_>>();
    offer().unwrap();
    deliver(&mailbox);
    offer().unwrap();
    assert_eq!(kept(), [1, 1, 0, 0]);
    offer().unwrap();
    assert!(matches!(refusal(offer()), Refusal::Full { setting: "attachment_bytes", .. }));
    mailbox.send(with("x".repeat(10_000)).with_kind(Kind::User)).unwrap();
    assert_eq!(kept(), [0, 1, 1, 1]);
    assert!(matches!(refusal(mailbox.send(with("x".repeat(30_000)))), Refusal::TooLarge { .. }));
}

#[test]
fn mail_that_is_handed_back_has_its_content_also_as_json() {
    let mailbox = Mailbox::default();
    let message = with(long_log()).with_attachment(Attachment::new("shot.png", PNG).unwrap());
    mailbox.send(message.clone()).unwrap();
    let listed = mailbox.peek(1).unwrap().remove(0).message;
    assert!(mailbox.send(listed).unwrap_err().to_string().contains("has no content"));
    assert_eq!(mailbox.hand_back().unwrap().messages(), std::slice::from_ref(&message));
    let json = serde_json::to_string(&mailbox.drain().unwrap()).unwrap();
    assert_eq!(serde_json::from_str::<Vec<Message>>(&json).unwrap(), [message]);
}

#[test]
fn a_file_that_cannot_be_carried_is_refused_by_name() {
    let mut random = fastrand::Rng::with_seed(1);
    let noise: Vec<u8> = (0..4000).map(|_| random.u8(..)).collect();
    let huge_image = [PNG, &vec![0; Attachment::MAX_IMAGE_BYTES]].concat();
    for (content, words) in [
        (noise, "UTF-16 with a byte order mark"),
        (PNG[..8].to_vec(), "cut short"),
        (b"\xff\xd8\xff\xe0\0\x10JFIF".to_vec(), "cut short"),
        (huge_image, "scale it down"),
        (vec![b'x'; 17 << 20], "16 MiB"),
    ] {
        let error = Attachment::new("a.bin", content).unwrap_err().to_string();
        assert!(error.contains("\"a.bin\"") && error.contains(words), "{error}");
    }
    let nine =
        (0..8).fold(with("a"), |it, _| it.with_attachment(Attachment::new("a", "b").unwrap()));
    assert!(nine.validate().unwrap_err().to_string().contains("the limit is 8"));
}

#[test]
fn a_send_is_refused_for_what_the_known_reader_cannot_carry() {
    let mailbox = Mailbox::new(Policy::default().with_boundary_bytes(64_000)).unwrap();
    let (hook, long) = (TakeOptions::new().lasting_budget(10_000), "x".repeat(21_000));
    send(&mailbox, "ci", &long);
    let batch = mailbox.take_with(&hook).unwrap().unwrap();
    assert!(batch.blocks()[0].text.ends_with("\n[message 1, from ci, was too large to show]"));
    batch.commit().unwrap();

    let refusal = refusal(mailbox.send(Message::new("ci", &long)));
    assert!(refusal.could_be_attached() && !refusal.to_string().contains("raise"), "{refusal}");
    mailbox.send(with(long)).unwrap();
    assert_eq!(mailbox.take_with(&hook).unwrap().unwrap().len(), 1);
}

#[test]
fn a_renderer_that_knows_no_notes_gets_them_as_text_to_escape() {
    #[derive(Debug)]
    struct Quoting;
    impl Renderer for Quoting {
        fn open(&self, _: &Frame<'_>, _: &mut dyn Write) -> fmt::Result {
            Ok(())
        }
        fn entry(&self, _: Site, message: &Message, out: &mut dyn Write) -> fmt::Result {
            write!(out, "{:?}", message.text())
        }
        fn close(&self, _: &Frame<'_>, _: &mut dyn Write) -> fmt::Result {
            Ok(())
        }
    }
    let mailbox = Mailbox::default();
    mailbox.send(with("ok")).unwrap();
    let batch =
        mailbox.take_with(&TakeOptions::new().renderer(Arc::new(Quoting))).unwrap().unwrap();
    assert_eq!(batch.blocks()[0].text, r#""red\n  [attached file \"test.log\", 2 bytes]\n    ok""#);
}

#[test]
fn an_image_is_told_by_more_than_its_first_bytes() {
    let contents: [(&[u8], &str); 7] = [
        (PNG, "image/png"),
        (b"\xff\xd8\xff\xe0\0\x04ab\xff\xc0\0\x0b\x08\0\x01\0\x01\x01\x01\x11\0", "image/jpeg"),
        (
            b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x01D\0;",
            "image/gif",
        ),
        (
            b"RIFF\x1a\0\0\0WEBPVP8L\r\0\0\0/\0\0\0\x10\x07\x10\x11\x11\x88\x88\xfe\x07\0",
            "image/webp",
        ),
        (b"GIF89a is the version that has animation", "text/plain"),
        (b"GIF89a is old, but works", "text/plain"),
        (b"RIFF or WEBPVP8 are names of chunks", "text/plain"),
    ];
    for (content, media_type) in contents {
        assert_eq!(Attachment::new("a", content).unwrap().media_type(), media_type);
    }
}

#[test]
fn a_redrawn_line_reads_as_a_terminal_leaves_it() {
    for (written, read) in [
        (" 10%\r 50%\r100%\r\ndone\n", "100%\ndone\n"),
        ("\r[#  ] a\r[###]", "[###] a"),
        ("building crate\r\x1b[Kok\n", "ok\n"),
        ("building crate\x1b[2K\x1b[1Gok\r", "ok"),
        ("\x1b[31m\x1b[Kmatch\x1b[m\x1b[K\té", "match\té"),
    ] {
        assert_eq!(Attachment::new("a", written).unwrap().text().unwrap(), read);
    }
}
