//! Markdown as lines of text, plain or with Slack's marks.

use pulldown_cmark::{Event, Tag, TagEnd};

use super::safe_events;
use crate::text::printable;

pub fn to_text(markdown: &str) -> String {
    Lines::default().write(markdown)
}

pub fn to_slack(markdown: &str) -> String {
    Lines { slack: true, ..Lines::default() }.write(markdown)
}

/// Every mention and link in Slack starts with `<`, so escaped text can hold none.
pub fn escape_slack(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

#[derive(Default)]
struct Lines {
    slack: bool,
    out: String,
    /// What each open item, quote and code block puts before a line.
    margins: Vec<String>,
    /// The next number of each open list; none for bullets.
    lists: Vec<Option<u64>>,
    /// Line breaks that are due before the next text.
    breaks: usize,
    /// Nothing follows the last item's marker yet.
    at_marker: bool,
    in_link: bool,
}

impl Lines {
    fn write(mut self, markdown: &str) -> String {
        let source = printable(markdown);
        let Some(events) = safe_events(&source) else {
            return if self.slack { escape_slack(&source) } else { source };
        };
        for event in events {
            match event {
                Event::Start(tag) => self.start(&tag),
                Event::End(tag) => self.end(tag),
                Event::Text(text) => self.text(&text),
                Event::Code(code) => self.text(&format!("`{code}`")),
                Event::HardBreak => self.separate(1),
                Event::Rule => self.separate(2),
                _ => {}
            }
        }
        self.out
    }

    fn start(&mut self, tag: &Tag) {
        match tag {
            Tag::List(first) => {
                self.separate(1);
                self.lists.push(*first);
            }
            Tag::Item => {
                let marker = match self.lists.last_mut() {
                    Some(Some(next)) => format!("{}. ", std::mem::replace(next, *next + 1)),
                    _ if self.slack => "• ".into(),
                    _ => "- ".into(),
                };
                self.put(&marker);
                self.margins.push(" ".repeat(marker.chars().count()));
                self.at_marker = true;
            }
            Tag::BlockQuote(_) => {
                self.separate(2);
                self.margins.push("> ".into());
            }
            // Slack shows a margin inside a code block, where it would be copied with the command.
            Tag::CodeBlock(_) | Tag::Table(_) if self.slack => {
                self.separate(1);
                self.margins.push(String::new());
                self.put("```");
                self.separate(1);
            }
            Tag::CodeBlock(_) | Tag::Table(_) => {
                self.separate(2);
                self.margins.push("    ".into());
            }
            Tag::Heading { .. } | Tag::Strong => self.mark("*"),
            Tag::Emphasis => self.mark("_"),
            Tag::TableCell if self.breaks == 0 && !self.out.is_empty() => self.put(" | "),
            Tag::Link { .. } => {
                self.mark("<");
                self.in_link = true;
            }
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Paragraph => self.separate(2),
            TagEnd::Heading(_) => {
                self.mark("*");
                self.separate(1);
            }
            TagEnd::List(_) => {
                self.lists.pop();
                self.separate(if self.lists.is_empty() { 2 } else { 1 });
            }
            TagEnd::Item => {
                self.margins.pop();
                self.at_marker = false;
                self.separate(1);
            }
            TagEnd::BlockQuote(_) => {
                self.margins.pop();
                self.separate(2);
            }
            TagEnd::CodeBlock | TagEnd::Table => {
                self.breaks = 1;
                self.mark("```");
                self.margins.pop();
                self.separate(2);
            }
            TagEnd::TableHead | TagEnd::TableRow => self.separate(1),
            TagEnd::Strong => self.mark("*"),
            TagEnd::Emphasis => self.mark("_"),
            TagEnd::Link => {
                self.mark(">");
                self.in_link = false;
            }
            _ => {}
        }
    }

    fn text(&mut self, text: &str) {
        let text = match (self.slack, self.in_link) {
            (false, _) => text.into(),
            (true, false) => escape_slack(text),
            // What follows a bar would be shown instead of the target.
            (true, true) => escape_slack(text).replace('|', "%7C"),
        };
        for (number, line) in text.split('\n').enumerate() {
            self.breaks += usize::from(number > 0);
            if !line.is_empty() {
                self.put(line);
            }
        }
    }

    fn mark(&mut self, mark: &str) {
        if self.slack {
            self.put(mark);
        }
    }

    fn separate(&mut self, breaks: usize) {
        if !self.at_marker {
            self.breaks = self.breaks.max(breaks);
        }
    }

    fn put(&mut self, text: &str) {
        if !self.out.is_empty() {
            self.out.push_str(&"\n".repeat(self.breaks));
        }
        let is_fenced = self.margins.last().is_some_and(String::is_empty);
        if (self.breaks > 0 || self.out.is_empty()) && !is_fenced {
            self.out.push_str(&self.margins.concat());
        }
        self.out.push_str(text);
        (self.breaks, self.at_marker) = (0, false);
    }
}
