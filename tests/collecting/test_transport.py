import time
from email.utils import formatdate

import pytest
import requests

from archiver.collecting.retrying import Outage
from archiver.collecting.transport import raise_if_transient


@pytest.mark.parametrize(("form", "seconds"), [("seconds", 90), ("date", 90), ("nonsense", 0), ("absent", 0)])
def test_a_rate_limit_lasts_as_long_as_retry_after_says(form, seconds):
    values = {"seconds": "90", "date": formatdate(time.time() + 90, usegmt=True), "nonsense": "soon"}
    response = requests.Response()
    response.status_code = 429
    if form in values:
        response.headers["Retry-After"] = values[form]
    with pytest.raises(Outage) as raised:
        raise_if_transient(response)
    assert raised.value.seconds_to_reset == pytest.approx(seconds, abs=5)
