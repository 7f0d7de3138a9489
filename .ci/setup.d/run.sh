# A real pager.
debian less
