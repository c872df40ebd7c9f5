interface:
  display_name: "Orchestrate"
  short_description: "Work the queue until it is idle"
policy:
  allow_implicit_invocation: false
