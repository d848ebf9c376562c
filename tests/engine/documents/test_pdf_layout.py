# ruff: noqa: RUF001
import io

import pytest
from reportlab.lib.utils import ImageReader

from mcp_gateway.engine.documents.readers.pdf.page import is_gibberish
from tests.support.converting import convert
from tests.support.documents import pdf, picture, scan
from tests.support.setups import SECRET

ROWS = [["Item", "Bought", "Sold"], ["Tea", "", "12"], ["Milk", "7", ""], ["Rye", "-3", "4"]]
TABLE = (
    "| Item | Bought | Sold |\n| --- | --- | --- |\n"
    "| Tea |  | 12 |\n| Milk | 7 |  |\n| Rye | -3 | 4 |"
)
PROSE = "one two three four five six seven eight"
TERMS = [
    "the tenant shall repair every window before leaving these premises",
    "unless both parties have agreed otherwise through their written notice",
]
RUSSIAN = [
    "арендатор обязан починить каждое окно перед выездом из помещения",
    "если только стороны письменно не договорились между собой иначе",
]


def read(draw):
    page = convert("a.pdf", pdf(draw))
    page.text = page.text.removeprefix("## Page 1\n\n")
    return page


def cells(canvas, *, by_columns=False):
    places = [(row, column) for row in range(4) for column in range(3)]
    for row, column in sorted(places, key=lambda place: place[by_columns]):
        canvas.drawRightString(150 + 100 * column, 400 - 20 * row, ROWS[row][column])


@pytest.mark.parametrize("turn", [0, 90, 180, 270])
@pytest.mark.parametrize("is_ruled", [False, True])
@pytest.mark.parametrize("by_columns", [False, True])
def test_each_figure_stays_in_its_row_and_column(turn, is_ruled, by_columns):
    def draw(canvas):
        canvas.translate(300, 400)
        canvas.rotate(turn)
        canvas.translate(-220, -370)
        cells(canvas, by_columns=by_columns)
        if is_ruled:
            canvas.grid([55, 155, 255, 355], [415, 395, 375, 355, 335])

    page = read(draw)
    assert page.text == TABLE and not page.drawn


def test_a_cell_of_several_lines_is_one_cell_and_a_secret_in_it_is_masked():
    def draw(canvas):
        canvas.grid([50, 150, 300], [420, 400, 360])
        for x, y, text in [(55, 405, "Name"), (155, 405, "Key"), (55, 375, "Mail")]:
            canvas.drawString(x, y, text)
        canvas.drawString(155, 385, SECRET[:9])
        canvas.drawString(155, 368, f"{SECRET[9:]} old")

    page = read(draw)
    assert page.text.startswith("| Name | Key |\n| --- | --- |\n| Mail | [REDACTED]")
    assert SECRET[9:] not in page.text and page.document.masked_pages == {1}


@pytest.mark.parametrize("count", [3, 6])
def test_columns_of_prose_are_not_a_table(count):
    def draw(canvas):
        canvas.setFontSize(9)
        for column in range(3):
            for line in range(count):
                canvas.drawString(20 + 190 * column, 700 - 11 * line, f"{PROSE} {column}{line}")

    expected = [f"{PROSE} {column}{line}" for column in range(3) for line in range(count)]
    assert read(draw).text.splitlines() == expected


def test_an_ornament_behind_the_text_is_not_a_table():
    def draw(canvas):
        canvas.grid([60, 110, 150], [720, 704, 689, 670])
        for line in range(3):
            canvas.drawString(40, 700 - 15 * line, PROSE)

    assert read(draw).text.endswith("\n".join([PROSE] * 3))


def test_rows_with_no_rule_between_them_are_still_rows():
    def draw(canvas):
        cells(canvas)
        canvas.grid([55, 155, 255, 355], [415, 395, 335])

    assert read(draw).text == TABLE


def test_totals_that_are_written_after_their_labels_stay_beside_them():
    def draw(canvas):
        for x, column in [(300, ["Net", "Tax", "Total"]), (450, ["10.00", "2.00", "12.00"])]:
            for line, text in enumerate(column):
                canvas.drawString(x, 400 - 15 * line, text)

    assert read(draw).text.endswith("| Tax | 2.00 |\n| Total | 12.00 |")


def test_a_power_and_a_drawn_minus_sign_are_kept():
    def draw(canvas):
        text = canvas.beginText(40, 700)
        text.textOut("About 10")
        text.setRise(5)
        text.setFont("Helvetica", 8)
        text.textOut("6")
        text.setRise(0)
        canvas.drawText(text)
        canvas.setFont("Helvetica", 12)
        canvas.line(40, 603.5, 46, 603.5)
        canvas.drawString(47, 600, "4.5")

    assert read(draw).text == "About 10^6\n−4.5"


@pytest.mark.parametrize("after", [")", ".", "/L"])
def test_a_power_is_kept_in_the_middle_of_a_word(after):
    def draw(canvas):
        text = canvas.beginText(40, 700)
        for piece, rise in [("(10", 0), ("6", 3), (after, 0)]:
            text.setRise(rise)
            text.textOut(piece)
        canvas.drawText(text)

    assert read(draw).text.replace(" ", "") == f"(10^6{after}"


def test_a_forms_boxes_and_choices_stand_beside_their_labels():
    def draw(canvas):
        for y, label, is_ticked in [(700, "Tea", True), (680, "Milk", False)]:
            canvas.drawString(60, y, label)
            canvas.acroForm.checkbox(name=label[0], x=40, y=y - 2, size=12, checked=is_ticked)
        canvas.drawString(40, 650, "Size")
        options = [("Small", "s"), ("Large", "l")]
        canvas.acroForm.choice(name="S", value="l", options=options, x=80, y=645, height=16)

    assert read(draw).text == "[field T: ☒] Tea\n[field M: ☐] Milk\nSize [field S: Large]"


def spelt(shown, *meanings, more=b""):
    """A PDF whose letters a, b, c and so on are said to be these texts."""
    codes = (each.encode("utf-16-be").hex().encode() for each in meanings)
    pairs = [b"<%02x><%s>" % pair for pair in enumerate(codes, ord("a"))] + [more] * bool(more)
    table = b"begincmap %d beginbfchar %s endbfchar endcmap" % (len(pairs), b" ".join(pairs))
    content = b"BT/F 12 Tf 40 700 Td(%s)Tj ET" % shown
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Count 1/Kids[3 0 R]/MediaBox[0 0 612 792]>>",
        b"<</Type/Page/Parent 2 0 R/Resources<</Font<</F 4 0 R>>>>/Contents 5 0 R>>",
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/ToUnicode 6 0 R>>",
        *(b"<</Length %d>>stream\n%s\nendstream" % (len(each), each) for each in (content, table)),
    ]
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % pair for pair in enumerate(objects, 1))
    return convert("a.pdf", b"%PDF-1.4\n" + body + b"trailer<</Root 1 0 R>>\n%%EOF")


def test_arabic_comes_in_the_order_in_which_it_is_read():
    page = spelt(b"XY 47 ed cba", "س", "لا", "م", "م", "ن")
    assert page.text == "## Page 1\n\nسلام من XY 47"


def test_arabic_whose_stretching_strokes_became_letters_is_not_trusted():
    assert spelt(b"cbbba", "س", "و", "م").drawn == [1]


def test_a_minus_sign_that_its_font_does_not_name_is_known_by_its_shape():
    page = spelt(b"DOWN BY \\2614.5 IN MAY", more=b"<b1><0003>")
    assert page.text.endswith("BY −4.5 IN MAY") and not page.drawn


def test_a_character_that_its_font_does_not_name_is_marked_and_the_page_drawn():
    page = spelt(b"TAKE 20 aG DAILY", "\ue001")
    assert "20 \ufffdG" in page.text and "fonts do not say" in page.text and page.drawn == [1]


def recognised(canvas):
    scan()(canvas)
    text = canvas.beginText(40, 700)
    text.setTextRenderMode(3)
    text.textLines("tanntxim iseorty\n" * 20)
    canvas.drawText(text)


def covered(canvas):
    canvas.drawString(40, 700, "tanntxim " * 20)
    canvas.drawImage(ImageReader(io.BytesIO(picture())), 0, 0, 595, 842)


def ticked(canvas):
    for y, label in [(700, "Yes"), (680, "No")]:
        canvas.rect(40, y, 10, 10)
        canvas.drawString(55, y, label)
    canvas.line(40, 700, 50, 710)


def fraction(canvas):
    canvas.drawCentredString(100, 704, "a + b")
    canvas.line(86, 700, 114, 700)
    canvas.drawCentredString(100, 689, "2")


def struck(canvas):
    canvas.drawString(40, 700, "Tenant pays all")
    canvas.line(40, 703.5, 105, 703.5)


@pytest.mark.parametrize(
    ("draw", "reason"),
    [
        (recognised, "by OCR"),
        (covered, "by OCR"),
        (ticked, "may be ticked"),
        (fraction, "formulas"),
        (["f ðxÞ ¼ x þ 1"], "formulas"),
        (struck, "struck through"),
        (["".join(chr(ord(c) - 29) if c.isalpha() else c for c in x) for x in TERMS], "as words"),
        ([line.encode("cp1251").decode("cp1252") for line in RUSSIAN], "as words"),
    ],
)
def test_a_page_whose_text_cannot_be_trusted_says_why_and_is_drawn(draw, reason):
    page = read(draw)
    assert page.text.startswith("[The text below may be wrong") and reason in page.text
    assert page.drawn == [1]


def test_underlined_words_and_a_quarter_cup_raise_no_doubt():
    def draw(canvas):
        canvas.drawString(40, 700, "Add ¼ cup of milk, það er gott")
        canvas.line(40, 698, 100, 698)
        canvas.drawString(40, 686, "and stir it well for a while")

    assert not read(draw).drawn


def test_words_with_few_vowels_or_many_accents_raise_no_doubt():
    polish = "Szczęśliwy chrząszcz brzmi wśród trzcin, wszystkich mieszkańców Szczebrzeszyna"
    assert not read(TERMS).drawn
    assert not is_gibberish(f"{polish} przestrzegając przed zmierzchem, który nadchodzi")
    assert not is_gibberish(" ".join(RUSSIAN))


def test_a_scan_names_the_extra_that_would_read_it():
    assert "mcp-file-gateway[ocr]" in read(scan()).heading


def test_bookmarks_head_their_pages():
    def chapter(canvas):
        canvas.drawString(40, 700, "Text")
        canvas.bookmarkPage("a")
        canvas.addOutlineEntry("Results", "a")

    assert "## Page 9\n\n### Results\n\nText" in convert("a.pdf", pdf(*[["x"]] * 8, chapter)).text
