interface:
  display_name: "Task close-out"
  short_description: "Close an item whose pull request is merged"
policy:
  allow_implicit_invocation: false
