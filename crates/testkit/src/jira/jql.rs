//! Enough of JQL to judge what the adapter sends: `=`, `!=`, `in`, `AND`, `OR`, parentheses and `ORDER BY`.

use std::sync::LazyLock;

use regex::Regex;

use super::render::{kind_id, project_id};
use super::state::{Issue, Site};

static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|!=|[\w-]+|\S"#).unwrap());
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\(.)").unwrap());

type Test<'a> = Box<dyn Fn(&Issue) -> bool + 'a>;

struct Parser<'a> {
    site: &'a Site,
    /// Last first.
    tokens: Vec<&'a str>,
}

/// The matching issues in order, or Jira's complaint.
pub(super) fn run<'a>(site: &Site, query: &str, issues: Vec<&'a Issue>) -> Result<Vec<&'a Issue>, String> {
    let mut parser = Parser { site, tokens: TOKEN.find_iter(query).map(|token| token.as_str()).collect() };
    parser.tokens.reverse();
    let test = parser.any()?;
    let mut found: Vec<_> = issues.into_iter().filter(|issue| test(issue)).collect();
    let mut order = vec![];
    while if order.is_empty() { parser.eat("order") && parser.eat("by") } else { parser.eat(",") } {
        order.push((parser.value()?, !parser.eat("asc") && parser.eat("desc")));
    }
    for (field, descending) in order.into_iter().rev() {
        let rank: fn(&Issue) -> i64 = match field.as_str() {
            "updated" => |issue| issue.updated.as_millisecond(),
            "created" => |issue| issue.created.as_millisecond(),
            "key" => |issue| issue.key.rsplit('-').next().and_then(|number| number.parse().ok()).unwrap_or_default(),
            _ => return Err(format!("Not able to sort using field '{field}'.")),
        };
        found.sort_by_key(|issue| if descending { -rank(issue) } else { rank(issue) });
    }
    parser.tokens.pop().map_or(Ok(found), |token| Err(format!("Error in the JQL Query: unexpected '{token}'.")))
}

impl<'a> Parser<'a> {
    fn eat(&mut self, word: &str) -> bool {
        self.tokens.pop_if(|token| token.eq_ignore_ascii_case(word)).is_some()
    }

    fn expect(&mut self, word: &str) -> Result<(), String> {
        if self.eat(word) { Ok(()) } else { Err(format!("Error in the JQL Query: expecting '{word}'.")) }
    }

    fn value(&mut self) -> Result<String, String> {
        match self.tokens.pop() {
            Some(token) if token.len() > 1 && token.starts_with(['"', '\'']) => {
                Ok(ESCAPE.replace_all(&token[1..token.len() - 1], "$1").into())
            }
            Some(token) if token.starts_with(char::is_alphanumeric) => Ok(token.into()),
            _ => Err("Error in the JQL Query: expecting a value.".into()),
        }
    }

    fn any(&mut self) -> Result<Test<'a>, String> {
        let mut groups = vec![vec![self.clause()?]];
        loop {
            if self.eat("or") {
                groups.push(vec![]);
            } else if !self.eat("and") {
                return Ok(Box::new(move |issue| groups.iter().any(|all| all.iter().all(|test| test(issue)))));
            }
            let clause = self.clause()?;
            groups.last_mut().expect("a group").push(clause);
        }
    }

    fn clause(&mut self) -> Result<Test<'a>, String> {
        if self.eat("(") {
            let inner = self.any()?;
            return self.expect(")").map(|()| inner);
        }
        let site = self.site;
        let field = self.value()?;
        let negated = self.eat("!=");
        let mut values = vec![];
        if negated || self.eat("=") {
            values.push(self.value()?);
        } else {
            self.expect("in")?;
            self.expect("(")?;
            while values.is_empty() || self.eat(",") {
                values.push(self.value()?);
            }
            self.expect(")")?;
        }
        let exists = |value: &&String| site.statuses.iter().any(|(name, _)| name.eq_ignore_ascii_case(value));
        if let Some(value) = values.iter().find(|value| field == "status" && !exists(value)) {
            return Err(format!("The value '{value}' does not exist for the field 'status'."));
        }
        let read: fn(&Site, &Issue) -> Vec<String> = match field.as_str() {
            "project" => |_, issue| vec![issue.project().into(), project_id(issue.project())],
            "issuetype" => |_, issue| vec![issue.kind.into(), kind_id(issue.kind)],
            "status" => |_, issue| vec![issue.status.clone()],
            "labels" => |_, issue| issue.labels.clone(),
            "component" => |_, issue| issue.components.clone(),
            "parent" => {
                |site, issue| Vec::from_iter(issue.parent.and_then(|id| Some(site.issues.get(&id)?.key.clone())))
            }
            _ => return Err(format!("Field '{field}' does not exist or you do not have permission to view it.")),
        };
        let is_wanted = move |has: &String| values.iter().any(|value| value.eq_ignore_ascii_case(has));
        Ok(Box::new(move |issue| read(site, issue).iter().any(&is_wanted) != negated))
    }
}
