"""Where agents connect. A front moves frames; a `Dispatcher` turns them into exchanges."""
