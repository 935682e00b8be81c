"""Numeric cores that every dialect shares: functions of arrays and sizes, which know no op, node or attribute."""
