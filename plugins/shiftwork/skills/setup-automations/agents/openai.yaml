interface:
  display_name: "Set up automations"
  short_description: "Install the scheduled jobs"
policy:
  allow_implicit_invocation: false
