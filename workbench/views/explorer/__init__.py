"""The Python side of the explorer: the widget, the HTML report, and the answers that both give to the browser."""
