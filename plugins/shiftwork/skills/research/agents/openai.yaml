interface:
  display_name: "Research"
  short_description: "Study the code and write a PRD"
policy:
  allow_implicit_invocation: false
