interface:
  display_name: "Repair intake"
  short_description: "Repair the first stuck item of a queue"
policy:
  allow_implicit_invocation: false
