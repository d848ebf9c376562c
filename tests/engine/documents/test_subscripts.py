import io

import openpyxl
import pptx
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from reportlab.lib.styles import ParagraphStyle
from reportlab.platypus import Paragraph, SimpleDocTemplate

from tests.support.converting import convert
from tests.support.documents import run, saved, word

# Every second piece is lowered.
PIECES = ["So log", "2", "8 and H", "2", "O and 1011", "2", " and x", "n-1", " and K", "d1", " too"]
PAIRS = [(piece, at % 2) for at, piece in enumerate(PIECES)]
SHOWN = "So log₂8 and H₂O and 1011₂ and xₙ₋₁ and Kd₁ too"


def marked(form):
    return "".join(form.format(piece) if is_low else piece for piece, is_low in PAIRS)


def a_word_file():
    low = '<w:vertAlign w:val="subscript"/>'
    return word("".join(run(piece, low * is_low) for piece, is_low in PAIRS))


def a_workbook():
    low = InlineFont(vertAlign="subscript")
    pieces = [TextBlock(low, piece) if is_low else piece for piece, is_low in PAIRS]
    book = openpyxl.Workbook()
    book.active.append([CellRichText(*pieces)])
    return saved(book)


def a_presentation():
    deck = pptx.Presentation()
    box = deck.slides.add_slide(deck.slide_layouts[6]).shapes.add_textbox(0, 0, 1, 1)
    for piece, is_low in PAIRS:
        added = box.text_frame.paragraphs[0].add_run()
        added.text = piece
        added.font._element.set("baseline", str(-25000 * is_low))
    return saved(deck)


def a_pdf():
    output, text = io.BytesIO(), marked('<sub rise="2" size="7">{}</sub>')
    SimpleDocTemplate(output).build([Paragraph(text, ParagraphStyle("plain"))])
    return output.getvalue()


FILES = {
    "a.docx": a_word_file,
    "a.xlsx": a_workbook,
    "a.pptx": a_presentation,
    "a.pdf": a_pdf,
    "a.html": lambda: f"<p>{marked('<sub>{}</sub>')}</p>".encode(),
    "a.rtf": lambda: (r"{\rtf1\ansi " + marked("{{\\sub\\loch\r\n{}}}") + "}").encode(),
}


@pytest.mark.parametrize("name", FILES)
def test_a_subscript_is_not_run_into_the_text_beside_it(name):
    assert SHOWN in convert(name, FILES[name]()).text
