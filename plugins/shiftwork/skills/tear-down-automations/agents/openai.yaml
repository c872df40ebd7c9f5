interface:
  display_name: "Tear down automations"
  short_description: "Remove the scheduled jobs"
policy:
  allow_implicit_invocation: false
