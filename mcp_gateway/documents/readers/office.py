"""Word, Excel and PowerPoint files, told apart by what they hold."""

from mcp_gateway.documents.jobs import Extract, Image, Job, Unreadable, View
from mcp_gateway.documents.readers import sheets, slides, word
from mcp_gateway.documents.readers.package import Package

_READERS = {"document": word.read, "workbook": sheets.read, "presentation": slides.read}
_PROPERTIES = ("core-properties", "extended-properties", "custom-properties")


def read(job: Job) -> Extract:
    package = Package(job)
    for part in package.related("", "officeDocument"):
        root = package.xml(part)
        if root.tag in _READERS:
            extract = _READERS[root.tag](package, part, root)
            for properties in package.related("", *_PROPERTIES):
                package.unshown += package.xml(properties).itertext()
            extract.pictures, extract.unshown = package.pictures.views, package.unshown
            return extract
    raise Unreadable("it holds no document, workbook or presentation")


def draw(job: Job, view: View) -> Image:
    from mcp_gateway.documents.readers.image import redraw

    return redraw(Package(job).open(view.place).read(), job.limits)
