import pytest

from cropscout.errors import CropScoutError
from cropscout.gateway.fields.importing import import_layout
from cropscout.gateway.fields.layout import Layout
from cropscout.text import decoded


def table(zone):
    return "code,zone,latitude,longitude\r\n" + f"A1,{zone},30.1,120.2\r\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("zone", ["A区", "东1", "健康", "蛾", "稻纵卷叶螟"])
def test_a_short_chinese_name_among_ascii_survives(encoding, zone):
    assert decoded("a.csv", table(zone).encode(encoding)) == table(zone)


@pytest.mark.parametrize("zone", ["Rübe", "piña", "Öl", "30° slope"])
def test_windows_1252_is_refused_and_not_taken_for_chinese(zone):
    with pytest.raises(CropScoutError, match=r"a\.csv: .* save it as UTF-8"):
        decoded("a.csv", table(zone).encode("cp1252"))


def test_a_zone_has_one_name_however_its_accents_and_spaces_were_typed():
    typed = "Ru\N{COMBINING DIAERESIS}be\N{NO-BREAK SPACE} east"
    (marker,) = import_layout(Layout(), "a.csv", table(typed).encode(), "wgs84").markers
    assert marker.zone == "Rübe east"
