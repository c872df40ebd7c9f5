interface:
  display_name: "Respond to a pull request"
  short_description: "Answer feedback, failed checks or conflicts"
policy:
  allow_implicit_invocation: false
