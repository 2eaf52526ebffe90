"""The rule for a post that shows a handle and no account id: it gets the lowest id that any post shows for the handle.

This is the rule in SQL. For MongoDB it is the stage `$fillAccountId`, in `template`.
"""


def of_handles(handles: str) -> str:
    """A query of `_known_handle` and `_known_id`, for the handles in lower case that another query gives."""
    return f"""
        SELECT _author AS _known_handle, min(author_id) AS _known_id FROM _all_posts
        WHERE _author IN ({handles}) AND author_id IS NOT NULL GROUP BY 1
    """
