"""Reports for people: the HTML report and index, the review app's pages, and text summaries."""
