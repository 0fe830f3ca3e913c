"""The teacher's workbook: a sheet per written question, and a sheet of overrides."""
