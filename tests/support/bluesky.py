"""Small invented Bluesky events for tests."""

ASH, ASHEN, BIRCH = "did:plc:ash", "did:plc:ashen", "did:plc:birch"
MARCH_US = 1_772_582_400_000_000


def uri(did, key="3kaaaaaaaaaa1"):
    return f"at://{did}/app.bsky.feed.post/{key}"


def event(did, kind, content, day=0):
    return {"did": did, "time_us": MARCH_US + day * 86_400_000_000, "kind": kind, kind: content}


def created(did, collection="post", **record):
    commit = {"operation": "create", "collection": f"app.bsky.feed.{collection}", "rkey": "3kaaaaaaaaaa1"}
    return event(did, "commit", {**commit, "record": record or {"text": "rain"}})
