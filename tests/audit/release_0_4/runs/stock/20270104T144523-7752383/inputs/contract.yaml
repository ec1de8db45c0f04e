columns:
  units:
    checks:
      ge: 0
