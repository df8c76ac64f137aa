//! Where in its source a rank made a call.
//!
//! A rank that is still in the call when the job ends says so itself. But a small send returns before
//! its receiver can find fault with it, and finding a source line takes as long as a thousand sends.
//! So a rank looks up the line of only the first call of each shape, and of only so many.

use serde::{Deserialize, Serialize};
use wasmtime::Module;

use crate::call::Call;
use crate::datatype::Buffer;
use crate::link::FunctionId;

const MAX_SITES: usize = 16;
/// The cost of a look-up grows with the debug info, so a large program gets fewer.
const BUDGET_BYTES: usize = 8 << 20;
/// Marks a call that only has the shape of the one that was looked up.
const LIKELY: u8 = 0x40;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Site(pub u8);

impl Site {
    pub const UNKNOWN: Self = Self(u8::MAX);
    /// The rank stays in the call until any fault in it has been found.
    pub const PRESENT: Self = Self(u8::MAX - 1);
}

/// A call of some rank.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Party {
    pub rank: u16,
    pub function: FunctionId,
    pub site: Site,
}

#[derive(Default)]
pub(crate) struct Sites {
    shapes: Vec<Shape>,
    pub(super) places: Places,
}

/// The place of each call that a rank has looked up.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Places(Vec<Option<String>>);

#[derive(PartialEq, Eq)]
struct Shape {
    detail: (u32, i32),
    function: FunctionId,
}

impl Sites {
    /// How many look-ups each rank of `module` may make.
    pub fn allowance(module: &Module) -> usize {
        let image = module.image_range();
        let beside_code =
            (image.end.addr() - image.start.addr()).saturating_sub(module.text().len());
        (BUDGET_BYTES / beside_code.max(1)).min(MAX_SITES)
    }
}

impl Places {
    /// The place, and whether it is certain.
    pub(super) fn of(&self, site: Site) -> Option<(&str, bool)> {
        Some((self.0.get(usize::from(site.0 & !LIKELY))?.as_deref()?, site.0 & LIKELY == 0))
    }
}

impl Call<'_> {
    #[inline]
    pub fn party(&self, site: Site) -> Party {
        Party { rank: self.rank.number, function: self.function, site }
    }

    /// The site of the present call, which moves `buffer` with `tag`.
    #[inline]
    pub fn site(&mut self, buffer: &Buffer, tag: i32) -> Site {
        self.site_of_shape((buffer.wire_bytes(), tag))
    }

    /// The site of the present call. `detail` tells it from other calls of its function.
    #[inline]
    pub fn site_of_shape(&mut self, detail: (u32, i32)) -> Site {
        self.known_site(detail).unwrap_or_else(|| self.look_up(detail))
    }

    /// `None` if it is yet to be looked up.
    #[inline(always)]
    pub fn known_site(&mut self, detail: (u32, i32)) -> Option<Site> {
        let shape = Shape { detail, function: self.function };
        let shapes = &self.state().sites.shapes;
        match (0..).zip(shapes).find(|(_, known)| **known == shape) {
            Some((index, _)) => Some(Site(index | LIKELY)),
            None => (shapes.len() >= self.guest.captures()).then_some(Site::UNKNOWN),
        }
    }

    #[cold]
    fn look_up(&mut self, detail: (u32, i32)) -> Site {
        let (index, shape) =
            (self.state().sites.shapes.len(), Shape { detail, function: self.function });
        let place = self.place();
        let sites = &mut self.state().sites;
        sites.shapes.push(shape);
        sites.places.0.push(place);
        index.try_into().map_or(Site::UNKNOWN, Site)
    }

    /// Without its folders, because a report names several places on a line.
    pub(super) fn place(&self) -> Option<String> {
        let place = self.job.host.place(&self.guest.trace())?;
        place.rsplit('/').next().map(String::from)
    }
}
