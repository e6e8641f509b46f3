use jiff::{SignedDuration, Timestamp};

use crate::database::TestDatabase;

on_each_database!(the_first_note_of_an_id_stays_until_it_expires_or_its_owner_has_too_many);

async fn the_first_note_of_an_id_stays_until_it_expires_or_its_owner_has_too_many(database: &TestDatabase) {
    let (one, other) = (database.open().await, database.open().await);
    let after = |minutes| Timestamp::now() + SignedDuration::from_mins(minutes);
    one.put_note("a", "expired", "text", after(-1)).await.unwrap();
    one.put_note("a", "kept", "first", after(5)).await.unwrap();
    other.put_note("a", "kept", "second", after(5)).await.unwrap();
    for number in 0..41 {
        one.put_note("b", &number.to_string(), "text", after(10 + number)).await.unwrap();
    }
    for (id, body) in [("expired", None), ("kept", Some("first")), ("0", None), ("1", Some("text"))] {
        assert_eq!(other.note(id).await.unwrap().as_deref(), body, "{id}");
    }
}
