//! The tables of the vDSO's 64-bit ELF image. An edit is a place in the image, and its new word.

const LOADED: usize = 1;
const DYNAMIC_SYMBOLS: usize = 11;
const SYMBOL_SIZE: usize = 24;
const VALUE_AT: usize = 8;

pub(super) fn number<const SIZE: usize>(bytes: &[u8], at: usize) -> Option<usize> {
    let mut word = [0; 8];
    word[..SIZE].copy_from_slice(bytes.get(at..at + SIZE)?);
    Some(usize::from_le_bytes(word))
}

#[derive(Clone, Copy)]
pub(super) struct Image<'a>(pub(super) &'a [u8]);

impl<'a> Image<'a> {
    /// Where the function `name` lies.
    pub(super) fn function(self, name: &[u8]) -> Option<usize> {
        let (symbol, _) = self.symbols()?.find(|(_, own)| *own == name)?;
        // Some kernels link the image at an address other than zero.
        let home = self.section(number::<2>(self.0, symbol + 6)?)?;
        Some(self.value(symbol)?.wrapping_sub(number::<8>(home, 16)?) + number::<8>(home, 24)?)
    }

    /// The edits that make the function `name`, under each of its names, seem to lie at `place`.
    pub(super) fn moving(self, name: &[u8], place: usize) -> Option<Vec<(usize, usize)>> {
        let old = self.value(self.symbols()?.find(|(_, own)| *own == name)?.0)?;
        let new = old.wrapping_sub(self.function(name)?).wrapping_add(place);
        let aliases = self.symbols()?.filter(|(symbol, _)| self.value(*symbol) == Some(old));
        Some(aliases.map(|(symbol, _)| (symbol + VALUE_AT, new)).collect())
    }

    /// The edits that stretch what is loaded to the image's end, as some programs check a symbol by that.
    pub(super) fn loading_all(self) -> Option<[(usize, usize); 2]> {
        let first = number::<8>(self.0, 32)?;
        let mut segments = (0..number::<2>(self.0, 56)?).map(|index| first + index * 56);
        let segment = segments.find(|segment| number::<4>(self.0, *segment) == Some(LOADED))?;
        let size = self.0.len().checked_sub(number::<8>(self.0, segment + 8)?)?;
        Some([(segment + 32, size), (segment + 40, size)])
    }

    fn section(self, index: usize) -> Option<&'a [u8]> {
        self.0.get(number::<8>(self.0, 40)? + index * 64..)
    }

    fn value(self, symbol: usize) -> Option<usize> {
        number::<8>(self.0, symbol + VALUE_AT)
    }

    /// The place of each dynamic symbol's entry, and its name.
    fn symbols(self) -> Option<impl Iterator<Item = (usize, &'a [u8])>> {
        let mut sections = (0..number::<2>(self.0, 60)?).filter_map(|index| self.section(index));
        let table = sections.find(|section| number::<4>(section, 4) == Some(DYNAMIC_SYMBOLS))?;
        let names = self.0.get(number::<8>(self.section(number::<4>(table, 40)?)?, 24)?..)?;
        let named = move |symbol: usize| {
            Some((symbol, names.get(number::<4>(self.0, symbol)?..)?.split(|byte| *byte == 0).next()?))
        };
        let (first, size) = (number::<8>(table, 24)?, number::<8>(table, 32)?);
        Some((first..first + size).step_by(SYMBOL_SIZE).filter_map(named))
    }
}
