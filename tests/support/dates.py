"""Giving a daemon another date."""
import glob

from support import puppet


def false_date(scene, offset="+0"):
    """The environment for a daemon whose date is off by what `set_date` last said."""
    library, = glob.glob("/usr/lib*/**/faketime/libfaketimeMT.so.1") or glob.glob("/usr/lib*/faketime/*MT.so.1")
    set_date(scene, offset)
    return {"LD_PRELOAD": library, "FAKETIME_TIMESTAMP_FILE": scene.path("offset"), "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1", "NO_FAKE_STAT": "1",
            "ASAN_OPTIONS": scene.environment["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}


def set_date(scene, offset):
    puppet.save_by_rename(scene.path("offset"), offset + "\n")
