interface:
  display_name: "Task work"
  short_description: "Take one item to a pull request"
policy:
  allow_implicit_invocation: false
