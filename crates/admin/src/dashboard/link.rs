//! Joins the dashboard's modules into one script, since a browser spends milliseconds on each file, even a cached one.
//!
//! It knows the forms that they use, each at the start of a line: `import { … } from "./path.js";` and `export` before a
//! declaration. Each module keeps its own scope, and runs when it is first imported. There must be no cycle.

const PRELUDE: &str =
    "const $sources = {}, $exports = {};\nconst $import = (name) => ($exports[name] ??= $sources[name]());\n";
const DECLARATIONS: [&str; 3] = ["const ", "function ", "async function "];

/// `modules` are paths with their texts.
pub fn link<'a>(modules: impl Iterator<Item = (&'a str, &'a str)>, entry: &str) -> String {
    let definitions: String = modules.map(|(path, source)| define(path, source)).collect();
    format!("{PRELUDE}{definitions}$import({entry:?});\n")
}

fn define(path: &str, source: &str) -> String {
    let (mut body, mut exports, mut is_in_import) = (String::new(), Vec::new(), false);
    for mut line in source.lines().filter(|line| *line != "export {};") {
        if let Some(rest) = line.strip_prefix("import ") {
            body += "const ";
            (line, is_in_import) = (rest, true);
        } else if let Some(declaration) = line.strip_prefix("export ") {
            exports.extend(declared_name(declaration));
            line = declaration;
        }
        match line.strip_suffix("\";").and_then(|line| line.split_once(" from \"")).filter(|_| is_in_import) {
            Some((names, target)) => {
                body += &format!("{names} = $import({:?});", resolve(path, target));
                is_in_import = false;
            }
            None => body += line,
        }
        body.push('\n');
    }
    format!("$sources[{path:?}] = () => {{\n{body}return {{ {} }};\n}};\n", exports.join(", "))
}

fn declared_name(declaration: &str) -> Option<&str> {
    DECLARATIONS.iter().find_map(|keyword| declaration.strip_prefix(keyword))?.split(['(', ' ']).next()
}

fn resolve(importer: &str, target: &str) -> String {
    let mut names: Vec<_> = importer.split('/').collect();
    names.pop();
    for name in target.split('/') {
        match name {
            "." => {}
            ".." => drop(names.pop()),
            name => names.push(name),
        }
    }
    names.join("/")
}

#[cfg(test)]
mod tests {
    use super::define;

    #[test]
    fn imports_and_exports_become_plain_code() {
        let source = r#"/** @import { Call } from "../lib/types.js" */
import { h } from "../lib/dom.js";
import {
  card,
} from "./layout.js";
export const SAID = "it came from ";
export async function load(path) {}
"#;
        let expected = r#"$sources["parts/keys.js"] = () => {
/** @import { Call } from "../lib/types.js" */
const { h } = $import("lib/dom.js");
const {
  card,
} = $import("parts/layout.js");
const SAID = "it came from ";
async function load(path) {}
return { SAID, load };
};
"#;
        assert_eq!(define("parts/keys.js", source), expected);
    }
}
