"""Pictures, the explorer and the HTML report. They only show what the other layers have worked out."""
