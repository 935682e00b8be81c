"""Still pictures as SVG, PNG and DOT: `wb.draw`, and how a result shows itself in a notebook."""
