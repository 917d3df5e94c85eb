import os
import sys
import warnings

import pytest

from citybook.report.background import in_a_fork

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


def test_the_result_comes_from_another_process():
    assert in_a_fork(os.getpid)() != os.getpid()


def test_an_error_or_a_warning_there_is_seen_here():
    with pytest.raises(ZeroDivisionError):
        in_a_fork(lambda: 1 / 0)()
    with pytest.warns(UserWarning, match="crowded"):
        in_a_fork(lambda: warnings.warn("crowded", stacklevel=1))()
