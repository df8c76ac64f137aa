//! `oarstat`, `oarnodes` and `oarprint`.

use std::ffi::OsString;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use wasq_dialects::oar::nodes::{Nodes, Numbering};
use wasq_dialects::oar::print::Print;
use wasq_dialects::oar::stat::{Condition, Context, Listing, Stat};
use wasq_protocol::{ArrayRows, JobView, Query};
use wasq_task::OsText;

use super::{Warnings, tasks};
use crate::failure::{Exit, Failure};
use crate::instance::Instance;
use crate::submission::read_script;

pub fn stat(words: Vec<OsString>, warnings: &mut Warnings) -> Exit {
    let stat = warnings.parse(Stat::parse, words)?;
    let instance = Instance::locate()?;
    if instance.is_unused() {
        return Ok(0);
    }
    let mut client = instance.connect()?;
    let site = client.site()?;
    let mut context = Context::new(&site.policy, &client.usage()?);
    if stat.is_detailed() {
        context.nodes = Numbering::new(client.nodes()?);
    }
    let user = stat.user.clone().map(|user| if user.is_empty() { site.user.clone() } else { user });
    let query = Query {
        users: Vec::from_iter(user),
        arrays: if stat.compact { ArrayRows::Whole } else { ArrayRows::Each },
        private: stat.is_detailed()
            || stat.condition.as_ref().is_some_and(Condition::needs_private),
        fresh_estimates: stat.is_detailed() && !stat.ids.is_empty(),
        ..tasks::ever()
    };

    let mut out = BufWriter::new(std::io::stdout().lock());
    let (mut listing, mut written) = (Listing::new(&stat, &context), Ok(()));
    let mut show = |task: JobView| {
        if written.is_ok() && stat.condition.as_ref().is_none_or(|it| it.matches(&task, &context)) {
            written = out.write_all(listing.task(&task).as_bytes());
        }
    };
    for &id in &stat.ids {
        tasks::find(&mut client, id, &query)?.map(&mut show);
    }
    match stat.array {
        Some(id) if stat.compact => {
            client.for_each(&Query { selectors: vec![id.into()], ..query }, show)?;
        }
        Some(id) => drop(tasks::for_each_member(&mut client, id, &query, show)?),
        None if !stat.ids.is_empty() => {}
        None if stat.condition.is_some() => client.for_each(&query, show)?,
        None => client.for_each(&Query { ended_since: None, ..query }, show)?,
    }
    written?;
    out.write_all(listing.end().as_bytes())?;
    out.flush()?;
    Ok(0)
}

pub fn nodes(words: Vec<OsString>, warnings: &mut Warnings) -> Exit {
    let asked = warnings.parse(Nodes::parse, words)?;
    let site = Numbering::new(Instance::locate()?.connect_or_start()?.nodes()?);
    asked.check(&site, &mut warnings.notices)?;
    let mut out = BufWriter::new(std::io::stdout().lock());
    asked.write(&site, &mut out)?;
    out.flush()?;
    Ok(0)
}

pub fn print(words: Vec<OsString>, warnings: &mut Warnings) -> Exit {
    let asked = warnings.parse(Print::parse, words)?;
    let own = || std::env::var_os("OAR_RESOURCE_PROPERTIES_FILE").map(PathBuf::from);
    let read = |path: PathBuf| {
        read_script(Some(&*path).filter(|&path| path != Path::new("-"))).map_err(|error| {
            Failure::exiting(255, format!("oarprint: cannot read {}: {error}", OsText::from(path)))
        })
    };
    let file = asked.file.clone().or_else(own).map(read).transpose()?;
    super::print(&asked.render(&file.unwrap_or_default())?)?;
    Ok(0)
}
