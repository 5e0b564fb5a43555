import re

from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po

from cropscout.gateway.web.rendering import TEMPLATES


def test_the_chinese_catalogue_has_every_text_with_its_blanks_and_nothing_else():
    with TEMPLATES.with_name("zh_CN.po").open("rb") as file:
        catalogue = {each.id: each.string for each in read_po(file) if each.id}
    options = {"**.html": {"silent": "false"}}
    used = {found[2] for found in extract_from_dir(TEMPLATES, [("**.html", "jinja2")], options)}
    assert set(catalogue) == {text if isinstance(text, str) else text[:2] for text in used}
    for english, chinese in catalogue.items():
        pair = (english, chinese) if isinstance(english, str) else (english[1], chinese[0])
        blanks = [sorted(re.findall(r"%\(\w+\)s|%%?|\{\w+\}", text)) for text in pair]
        assert pair[1] and blanks[0] == blanks[1], english
