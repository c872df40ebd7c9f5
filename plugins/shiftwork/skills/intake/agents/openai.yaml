interface:
  display_name: "Intake"
  short_description: "Start the first ready item of a queue"
policy:
  allow_implicit_invocation: false
