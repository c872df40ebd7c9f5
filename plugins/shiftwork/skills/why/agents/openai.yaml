interface:
  display_name: "Why"
  short_description: "Explain where an item stands"
policy:
  allow_implicit_invocation: true
