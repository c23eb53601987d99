//! Each Holmes that the config names, with the key that it is asked with.

use std::{collections::HashMap, path::PathBuf};

use compact_str::CompactString;
use url::Url;

use super::Config;
use crate::{
    fault::Faults,
    holmes::Endpoint,
    policy::{Action, Routes},
    secret::Secret,
};

#[derive(Default)]
pub(super) struct Endpoints {
    pub by_route: HashMap<CompactString, Endpoint>,
    pub by_cluster: HashMap<CompactString, Endpoint>,
}

impl Config {
    pub(super) fn endpoints(&self, routes: &Routes) -> Result<Endpoints, Faults> {
        let (mut faults, mut endpoints) = (Faults::default(), Endpoints::default());
        let inherited = self.holmes.endpoint()?;
        let mut endpoint = |section: String,
                            url: &Option<Url>,
                            api_key: &Option<Secret>,
                            file: &Option<PathBuf>| {
            let key = |name| format!("{section}.{name}");
            let own = Endpoint::api_key(&key("holmes_api_key"), api_key.as_ref(), file.as_ref());
            let api_key =
                faults.keep(own).flatten().or_else(|| inherited.as_ref()?.api_key.clone());
            let url = url.as_ref().or(self.holmes.url.as_ref())?;
            faults.keep(Endpoint::new(&key("holmes_url"), url, api_key))
        };
        for (index, it) in routes.iter().enumerate() {
            if it.action == Action::Investigate || it.holmes_url.is_some() {
                let section = format!("routes[{index}]");
                let found =
                    endpoint(section, &it.holmes_url, &it.holmes_api_key, &it.holmes_api_key_file);
                endpoints.by_route.extend(found.map(|found| (it.name.clone(), found)));
            }
        }
        for (name, it) in &self.clusters {
            let section = format!("clusters.{name}");
            let found =
                endpoint(section, &it.holmes_url, &it.holmes_api_key, &it.holmes_api_key_file);
            endpoints.by_cluster.extend(found.map(|found| (name.into(), found)));
        }
        faults.or(endpoints)
    }
}
